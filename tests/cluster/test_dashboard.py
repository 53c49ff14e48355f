"""pd's dashboard: the page in a browser, and who may see it."""

import base64
import json
import signal
import subprocess
import sys

from harness.browser import browser
from harness.cluster import PROGRAMS, ROOT, port_block, wait_for
from harness.ctl import add_kvnode, ctl
from harness.hotspots import PacedLoad, hotspots, inserts, quoted
from harness.monitor import get, samples

PATHS = "/", "/dashboard.css", "/dashboard.js", "/charts.js", "/overview.json"
TABLE = "<img src=x onerror=alert(1)>`\"'&amp;"
INDEX = "</code><script>alert(2)</script>\\"
SECRET = "row-data-7f3a"
PASSWORD = "correct horse battery"

COLORS_OF_CANVAS = """
const canvas = document.querySelector(arguments[0]);
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
return new Set(new Uint32Array(pixels.buffer)).size;
"""


def texts(page, selector):
    return page.execute_script("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)


def await_texts(page, selector, expected):
    wait_for(lambda: texts(page, selector) == expected, f"{expected} in {selector}")


def check_hotspot(page, cluster, client):
    wait_for(lambda: texts(page, ".hotspot"), "a hotspot on the page")
    [row] = hotspots(client)
    assert texts(page, ".hotspot .name") == [f"test.{TABLE}", f"index {INDEX}"]
    assert texts(page, ".hotspot .pill") == ["RISING_INDEX"]
    assert texts(page, ".hotspot code") == [row["FIX"]]
    assert texts(page, ".hotspot p.warn") == []
    await_texts(page, ".band .name", [f"test.{TABLE}", "rows", f"test.{TABLE}", f"index {INDEX}"])
    assert texts(page, "img, main script") == []
    assert page.execute_script(COLORS_OF_CANVAS, ".band:nth-child(2) canvas") > 3
    assert samples(cluster.pd_leader().http)['pd_hotspots{cause="RISING_INDEX"}'] == 1


def check_figures(page, address):
    def counts_agree():
        """A statement writes 20 rows and 20 entries, at whatever pace the machine keeps."""
        overview = get(address, "/overview.json")[1]
        assert SECRET not in overview and SECRET.encode().hex() not in overview
        last = json.loads(overview)["moments"][-1]
        is_timed = 0 < last["median_us"] <= last["p99_us"]
        return is_timed and 35 * last["writes"] < sum(last["store_writes"]) < 45 * last["writes"]

    wait_for(counts_agree, "the statements and the keys written to agree")
    await_texts(page, "#stores td:nth-child(4)", ["up"] * 3)
    roles = ["follower", "follower", "leader"]
    wait_for(lambda: sorted(texts(page, "#nodes td:last-child")[:3]) == roles, f"{roles} among the nodes")


def check_caution(page, cluster, client):
    client.execute("CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY)")
    with PacedLoad(cluster.connect(), inserts("orders", lambda _: "NULL")):
        [caution] = wait_for(lambda: texts(page, ".hotspot p.warn"), "a caution beside AUTO_RANDOM")
    assert "cannot be undone" in caution


def check_moves(page, cluster):
    """At the cluster's --move-rate, those to a new store never end."""
    add_kvnode(cluster)

    def lists_the_moves():
        moves = [[str(move["region"]), move["purpose"]] for move in ctl(cluster, "moves")]
        return moves and texts(page, "#moves td:nth-child(-n + 2)") == sum(moves, [])

    wait_for(lists_the_moves, "the moves that shoal ctl lists")


def test_a_follower_shows_a_hotspot_its_cure_and_failures(start_cluster):
    cluster = start_cluster("--pd", "3", "--pd-flags=--hotspot-above=50 --move-rate=1")
    follower, other = (node for node in cluster.role("pd") if node != cluster.pd_leader())
    with cluster.connect() as client, browser() as page:
        client.execute(
            f"CREATE TABLE {quoted(TABLE)} (id BIGINT AUTO_RANDOM PRIMARY KEY, v VARCHAR(30), KEY {quoted(INDEX)} (v))"
            " PRE_SPLIT_REGIONS = 3"
        )
        with PacedLoad(cluster.connect(), inserts(f"{quoted(TABLE)} (v)", lambda i: f"'{SECRET}{i:09}'")):
            page.get(f"http://{follower.http}/")
            await_texts(page, "#health", ["Healthy"])
            check_hotspot(page, cluster, client)
            check_figures(page, follower.http)
            page.find_element("css selector", "[data-span=hour]").click()
            await_texts(page, "[aria-pressed=true]", ["1 hour"])
            client.execute(texts(page, ".hotspot code")[0])
            await_texts(page, "#hotspots", ["None. Writes are light, or evenly spread."])

        check_caution(page, cluster, client)
        check_moves(page, cluster)
        cluster.role("kvnode")[0].kill()
        wait_for(lambda: "1 store down" in texts(page, "#troubles")[0], "the store to be missed")
        await_texts(page, "#health", ["Degraded"])
        cluster.pd_leader().kill()
        other.kill()
        await_texts(page, "#health", ["No pd leader"])
        assert page.get_log("browser") == []
        follower.kill(signal.SIGINT)
        await_texts(page, "#health", ["No answer"])


def test_on_loopback_only_a_loopback_name_is_served(cluster):
    address = cluster.role("pd")[0].http
    for path in PATHS:
        assert get(address, path)[0] == 200
        assert get(address, path, {"Host": "rebound.example"})[0] == 403


def login(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


# Runs in a network namespace. Prints, for each set of headers, the statuses of the paths over HTTPS.
FROM_AFAR = """
import json, ssl, subprocess, sys
from harness.cluster import wait_for
from harness.monitor import get

paths, attempts, command = json.loads(sys.argv[1])
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
subprocess.run(["ip", "address", "add", "192.0.2.1/32", "dev", "lo"], check=True)
pd = subprocess.Popen(command)
try:
    wait_for(lambda: get("192.0.2.1:8379", "/health")[0] == 200, "pd")
    tls = ssl._create_unverified_context()
    print(json.dumps([[get("192.0.2.1:8379", path, headers, tls)[0] for path in paths] for headers in attempts]))
finally:
    pd.terminate()
    assert pd.wait() == 0
"""


def test_off_loopback_it_needs_a_login(tmp_path, isolated):
    subprocess.run([PROGRAMS / "shoal", "cert", "--dir", tmp_path / "tls"], check=True, capture_output=True)
    (tmp_path / "password").write_text(PASSWORD + "\n")
    pd = [PROGRAMS / "shoal-pd", "--data", tmp_path / "pd", "--http", "0.0.0.0:8379", "--tls-dir", tmp_path / "tls"]

    def statuses(attempts, *flags):
        job = json.dumps([PATHS, attempts, [*map(str, [*pd, *flags])]])
        command = [*isolated, sys.executable, "-c", FROM_AFAR, job]
        done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert PASSWORD not in done.stderr
        return [set(of_paths) for of_paths in json.loads(done.stdout)]

    assert statuses([{}, login("admin", "")]) == [{403}, {403}]
    refused = [{}, login("admin", ""), login("admin", PASSWORD[:-1]), login("admin", PASSWORD + "x")]
    attempts = [*refused, login("root", PASSWORD), login("admin", PASSWORD)]
    assert statuses(attempts, "--dashboard-password-file", tmp_path / "password") == [{401}] * 5 + [{200}]


def test_a_short_password_is_refused(tmp_path):
    (tmp_path / "password").write_text("guessable\n")
    with port_block() as port:
        flags = "--listen", f"127.0.0.1:{port}", "--http", f"127.0.0.1:{port + 1}", "--data", tmp_path / "pd"
        command = [PROGRAMS / "shoal-pd", *flags, "--dashboard-password-file", tmp_path / "password"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "at least 12 bytes" in done.stderr and "guessable" not in done.stderr
