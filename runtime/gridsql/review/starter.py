"""A first policy for a schema, to be edited.

Names can only hint at what is sensitive. So the draft also has no subjects, no writes and no `*`: nobody
holds it until someone has read it, and a column that is added later stays hidden.
"""

import re

from gridsql.dialects import quote_name
from gridsql.importing.tokens import keywords
from gridsql.policy import Catalog
from gridsql.resources import API_VERSION, Metadata
from gridsql.resources.emit import flow
from gridsql.resources.schema import Column
from gridsql.review.tenancy import Tenancy

MAX_TESTS = 20

_SECRET = re.compile(
    r"passw|passph|passcode|secret|token|credential|apikey|accesskey|privatekey|encrypt|oauth|salar|payroll|"
    r"passport|medical|diagnos|session|cookie"
)
_PERSONAL = re.compile(
    r"email|phone|mobile|address|birth|postal|postcode|zipcode|username|firstname|lastname|surname|fullname|"
    r"givenname|familyname|middlename|displayname|nickname|socialsec|national|license|licence|creditcard|"
    r"cardn|accountn|routing|fingerprint|latitude|longitude|useragent|signature|gender|ethnic|religio|taxid"
)
_SHORT_WORDS = keywords(
    "pass pwd pw pin otp totp mfa salt hash digest key auth login cert ssn sin nin tin vat tax iban "
    "bank card cc cvv cvc pan credit dob age sex race health wage wages pay income bonus compensation "
    "tel street addr zip ip lat lon lng geo photo picture avatar note notes comment comments body message "
    "content private internal confidential sensitive pii bic swift mail fax"
)
_PEOPLE = re.compile(
    r"user|customer|employee|staff|person|people|patient|member|contact|client|student|account"
)
_MARKED = re.compile(r"\b(?:pii|sensitive|confidential|secret|personal|private)\b", re.I)
_OPAQUE_TYPE = re.compile(r"json|blob|bytea|binary|xml|hstore|inet|cidr|macaddr|geo|point|struct|map", re.I)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def starter_policy(schema: Metadata, catalog: Catalog) -> str:
    """The YAML text of the policy, with comments that name what it leaves out."""
    tenancy = Tenancy(catalog)
    tenant = tenancy.column
    entries: list[str] = []
    tests: list[str] = []
    for index, table in enumerate(catalog.tables):
        if "parents" in table:  # its rows are read through them
            continue
        label = catalog.label(index)
        closed = _SECRET.search(_squashed(table["name"])) or _MARKED.search(table.get("description", ""))
        hidden = [c["name"] for c in table["columns"] if closed or _looks_sensitive(table["name"], c)]
        shown = [c["name"] for c in table["columns"] if c["name"] not in hidden and "*" not in c["name"]]
        entries += [f"        - name: {flow(label)}", f"          select: {flow(shown)}"]
        if hidden:
            entries.append(f"          # left out: {flow(hidden)}")
            sql = f"SELECT {quote_name(catalog.dialect, hidden[0])} FROM {catalog.sql_name(index)}"
            tests.append(f"    - {flow({'role': 'reader', 'sql': sql, 'expect': 'deny'})}")
        if index in tenancy.filters:
            entries.append(f"          rowFilter: {flow(tenancy.filters[index])}")
        elif tenant:
            entries.append(f"          # No key leads to a {tenant}, so every tenant would see all its rows.")
    lines = [
        "# A draft. Columns are left out by name and type alone: read each list before you add subjects.",
        f"apiVersion: {API_VERSION}",
        "kind: GridPolicy",
        f"metadata: {flow(schema.model_dump(exclude_none=True))}",
        "spec:",
        f"  schemaRef: {flow({'name': schema.name})}",
        "  # serverRef: {name: sql, namespace: platform}",
        "  roles:",
        "    - name: reader",
        "      subjects: []  # for example [{kind: Group, name: analysts}]",
        *(
            ["      attributes:", f"        {tenant}: {{type: {tenancy.type}, claim: {tenant}}}"]
            if tenant
            else []
        ),
        "      maxRows: 100",
        "      tables:" if entries else "      tables: []",
        *entries,
        *(["  tests:", *tests[:MAX_TESTS]] if tests else []),
    ]
    return "\n".join(lines) + "\n"


def _squashed(name: str) -> str:
    return "".join(_WORDS.findall(name)).lower()


def _looks_sensitive(table: str, column: Column) -> bool:
    words = [word.lower() for word in _WORDS.findall(column["name"])]
    squashed = "".join(words)
    return bool(
        _SECRET.search(squashed)
        or (_PERSONAL.search(squashed) and not _is_address_key(column))
        or _SHORT_WORDS.intersection(words)
        or ("name" in words and _PEOPLE.search(_squashed(table) + squashed))
        or _OPAQUE_TYPE.search(column.get("type", ""))
        or _MARKED.search(column.get("description", ""))
        or not column["name"].isascii()  # the word lists cannot judge it
    )


def _is_address_key(column: Column) -> bool:
    """It says nothing of the address, and joins need it."""
    return column["name"].endswith("address_id") and "int" in column.get("type", "")
