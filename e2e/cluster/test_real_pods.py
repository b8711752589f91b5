"""The life of an installation, with vLLM in real pods. Each step builds on the last, so it is one test."""

import contextlib
import itertools
import shutil
import threading

from e2e.control_plane import KubectlError
from e2e.demo import shop_database
from e2e.installation import CHART, OPERATOR_NAMESPACE, SERVER_NAMESPACE
from e2e.tour import SHOP, SHOP_POLICY, SHOP_SERVER, Narrator, Tour
from gridsql_operator.kinds import POLICY, SERVER, SERVER_LABEL


def server_pods(platform):
    return platform.kubectl("get", "pods", "-n", SERVER_NAMESPACE, "-l", SERVER_LABEL, "-o=name").split()


@contextlib.contextmanager
def steady_checks(platform, token):
    """Ask through the Service, again and again, whether support may read the revoked column."""
    answers, done = [], threading.Event()

    def ask():
        body = {"policy": str(SHOP_POLICY), "sql": "SELECT email FROM customers"}
        while not done.wait(0.5):
            try:
                status, verdict = platform.post(SHOP_SERVER, "/v1/check", body, token)
                answers.append((status, verdict.get("allowed")))
            except Exception as error:
                answers.append(repr(error))

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()


def update_without_a_gap(platform, tour):
    [old] = server_pods(platform)
    with steady_checks(platform, tour.tokens["support"]) as answers:
        patch = '{"spec": {"extraArgs": ["--max-model-len=1536"]}}'
        platform.kubectl("patch", "gridserver", "sql", "-n", SERVER_NAMESPACE, "--type=merge", "-p", patch)
        platform.wait_until(SERVER, SHOP_SERVER, timeout=900)
        platform.kubectl("wait", "--for=delete", old, "-n", SERVER_NAMESPACE, "--timeout=120s")
    assert len(answers) > 5
    assert set(answers) == {(200, False)}
    assert len(server_pods(platform)) == 1
    return len(answers)


def explain_a_pod_that_cannot_start(platform):
    key = SHOP_SERVER._replace(name="misplaced")
    spec = {"model": "any", "pod": {"nodeSelector": {"gridsql.dev/test": "no-such-node"}}}
    platform.apply(SERVER.new(key._asdict(), spec=spec))
    message = platform.wait_until(SERVER, key, "Reconciling", "PodFailing")["conditions"][0]["message"]
    assert "cannot be scheduled" in message
    platform.kubectl("delete", "gridserver", key.name, "-n", key.namespace)
    platform.kubectl("wait", "--for=delete", "pods", "-l", f"{SERVER_LABEL}={key.name}", "-n", key.namespace)
    return message


def upgrade(platform, folder):
    """To a chart whose CRD has one more short name, and whose operator has another setting."""
    chart = shutil.copytree(CHART, folder / "chart")
    definition = chart / "definitions" / "gridpolicies.gridsql.dev.yaml"
    definition.write_text(definition.read_text().replace("  names:\n", "  names:\n    shortNames: [gp]\n"))
    pods, before = server_pods(platform), platform.get(POLICY, SHOP_POLICY)
    platform.install({"operator": {"workers": 2}}, chart)
    assert "gp" in platform.kubectl("get", "crd", "gridpolicies.gridsql.dev", "-o=jsonpath={.spec.names}")
    platform.kubectl("apply", "-n", SERVER_NAMESPACE, "-f", SHOP / "policy.yaml")
    assert platform.wait_until(POLICY, SHOP_POLICY)["revision"] != before["status"]["revision"]
    assert server_pods(platform) == pods


def uninstall(platform):
    platform.kubectl("delete", "gridpolicies,gridservers", "--all", "-n", SERVER_NAMESPACE, "--timeout=120s")
    platform.kubectl("wait", "--for=delete", "pods", "-l", SERVER_LABEL, "--all-namespaces", "--timeout=3m")
    assert not server_pods(platform)
    platform.helm("uninstall", "gridsql", "--wait")
    for name in (OPERATOR_NAMESPACE, SERVER_NAMESPACE):
        assert not platform.kubectl("get", "deployments,services,roles", "-n", name, "-o=name")
    assert "gridsql" not in platform.kubectl("get", "clusterroles,clusterrolebindings", "-o=name")
    assert platform.kubectl("get", "crd", "gridpolicies.gridsql.dev")
    assert platform.kubectl("get", "configmap", "gridsql-audit-1", "-n", OPERATOR_NAMESPACE)


def test_install_ask_revoke_update_upgrade_and_uninstall(real_platform, tmp_path):
    platform, narrator = real_platform, Narrator()
    try:
        narrator.step("helm install")
        platform.install()
        with shop_database() as run_sql:
            tour = Tour(platform, run_sql, narrator)
            tour.run()
        narrator.step("A server for which there is no node")
        narrator.say(explain_a_pod_that_cannot_start(platform))
        narrator.step("A rolling update, under requests")
        narrator.say(f"All {update_without_a_gap(platform, tour)} requests were answered.")
        narrator.step("helm upgrade")
        upgrade(platform, tmp_path)
        tour.verify()
    except BaseException:
        narrator.say(platform.kubectl("get", "pods,events", "--all-namespaces"))
        for name, previous in itertools.product((OPERATOR_NAMESPACE, SERVER_NAMESPACE), ("false", "true")):
            options = ["--selector=app.kubernetes.io/name", "--tail=60", f"--previous={previous}"]
            with contextlib.suppress(KubectlError):
                narrator.say(platform.kubectl("logs", "-n", name, *options))
        raise
    narrator.step("helm uninstall")
    uninstall(platform)
    assert platform.kubectl("get", "persistentvolumeclaim", "gridsql-store", "-n", OPERATOR_NAMESPACE)
    narrator.step("Removing the test's namespaces")
    platform.kubectl("delete", "namespace", OPERATOR_NAMESPACE, SERVER_NAMESPACE, "--wait=false")
