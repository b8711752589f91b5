"""Who is calling. Each verifier either knows a bearer token or passes it on to the next."""

from gridsql.serving.auth.api_keys import ApiKeys
from gridsql.serving.auth.callers import Caller, Subjects, Verifier, authenticate
from gridsql.serving.auth.oidc import Oidc

__all__ = ["ApiKeys", "Caller", "Oidc", "Subjects", "Verifier", "authenticate"]
