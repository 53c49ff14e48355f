// Polls overview.json and shows it. Users choose the names in it, so text enters the page only as text nodes.

import { MOMENTS, drawBand, drawLines, heatColor } from "./charts.js";

const POLL_MS = 2000;
const ANSWER_MS_MAX = 5000;
const LEGEND_ITEMS_MAX = 8;
const PALETTE = ["#58b7ff", "#4cd6a0", "#c792ff", "#ffb454", "#ff8fb3", "#5fe0e6", "#d6d65c", "#a9b4c9"];
const CAUSES = {
  RISING_ROWID: "The hidden row id rises, so every new row lands in one region.",
  RISING_PRIMARY_KEY: "The primary key rises, so every new row lands in one region.",
  RISING_INDEX: "The indexed values rise, so every new entry lands in one region.",
  REPEATED_INDEX_VALUE: "Most new entries have the same few values, which lie in one region.",
  UNSPLIT_TABLE: "The writes are scattered, but one region holds most of their keys.",
  HOT_ROW: "Writes to one row take turns.",
};
const HOT_ROW_ADVICE = "No layout helps. Spread the value over several rows and sum them, or write it less often.";
const OTHER_ADVICE = "No single statement helps this table as it is defined. See docs/hotspots.md.";

const RANDOM_IDS_FIX = /SET AUTO_RANDOM\(\d+, \d+\), PRE_SPLIT_REGIONS = \d+$/;
const RANDOM_IDS_CAUTION =
  "This cannot be undone. New ids will need 64 bits and not follow time, and explicit ids are refused.";

const byId = (id) => document.getElementById(id);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const whole = new Intl.NumberFormat("en").format;
const duration = (us) => (us < 1e6 ? `${+(us / 1e3).toPrecision(2)} ms` : `${+(us / 1e6).toPrecision(2)} s`);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.toLowerCase().replaceAll("_", " ");
const clock = (unixMs) => new Date(unixMs).toLocaleTimeString([], { hourCycle: "h23" });

function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count || 1) / 10), 4);
  return `${+(count / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// `kind` is a tag with any classes, as in "span.pill.good".
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

const keyed = (color, text) => make("span", styled(make("span.dot"), { background: color }), text);

function table(titles, rows, ifEmpty) {
  if (rows.length === 0) return make("p.dim", ifEmpty);
  const line = (tag, cells) => make("tr", ...cells.map((cell) => make(tag, cell)));
  return make("table", line("th", titles), ...rows.map((cells) => line("td", cells)));
}

// ---- Health ----

function findTroubles(overview) {
  const down = (nodes, isUp) => nodes.filter((node) => !isUp(node)).length;
  const hasHadTime = overview.moments.length > 0 || overview.sqlnodes.length > 0; // a new leader knows no sqlnode yet
  const troubles = [
    [overview.unavailable_regions, "bad", (n) => `${counted(n, "region")} without a majority`],
    [+!overview.has_all_regions, "bad", () => "some keys have no known leader"],
    [+(hasHadTime && !overview.sqlnodes.some((node) => node.is_up)), "bad", () => "no sqlnode reports"],
    [down(overview.stores, (store) => store.is_up), "warn", (n) => `${counted(n, "store")} down`],
    [overview.degraded_regions, "warn", (n) => `${counted(n, "region")} short of a replica`],
    [down(overview.members, isMemberUp), "warn", (n) => `${counted(n, "pd member")} down or behind`],
    [down(overview.sqlnodes, (node) => node.is_up), "warn", (n) => `${counted(n, "sqlnode")} down`],
  ];
  return troubles.filter(([count]) => count > 0).map(([count, level, say]) => ({ level, text: say(count) }));
}

function showHealth(level, word, detail) {
  byId("health").className = `pill ${level}`;
  if (byId("health").textContent !== word) byId("health").textContent = word;
  byId("troubles").textContent = detail;
}

// ---- Hotspots ----

function copyButton(code) {
  const button = make("button", "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  };
  return button;
}

function hotspotCard(hotspot) {
  const code = make("code", hotspot.fix);
  return make(
    "article.hotspot",
    make(
      "p",
      make("strong.name", `${hotspot.database}.${hotspot.table}`),
      ...(hotspot.index ? [make("span.name", `index ${hotspot.index}`)] : []),
      make("span.pill.warn", hotspot.cause),
      make("span.rate"),
      make("span.dim", CAUSES[hotspot.cause] ?? ""),
    ),
    hotspot.fix
      ? make("div.fix", code, copyButton(code))
      : make("p.dim", hotspot.cause === "HOT_ROW" ? HOT_ROW_ADVICE : OTHER_ADVICE),
    ...(RANDOM_IDS_FIX.test(hotspot.fix) ? [make("p.warn", RANDOM_IDS_CAUTION)] : []),
  );
}

// Cards stay while their hotspots do, and keep their order, so that a refresh never takes away a selection.
function showHotspots({ hotspots, is_diagnosed }) {
  const box = byId("hotspots");
  const cards = new Map([...box.children].map((card) => [card.dataset.key, card]));
  for (const hotspot of hotspots) {
    const key = JSON.stringify({ ...hotspot, writes_per_s: 0 });
    const card = cards.get(key) ?? box.appendChild(hotspotCard(hotspot));
    cards.delete(key);
    card.dataset.key = key;
    card.querySelector(".rate").textContent = `${whole(hotspot.writes_per_s)} writes/s on store ${hotspot.store_id}`;
  }
  cards.forEach((card) => card.remove());
  if (hotspots.length === 0) {
    const text = is_diagnosed ? "None. Writes are light, or evenly spread." : "Waiting for a sqlnode's diagnosis.";
    box.append(make("p.dim", text));
  }
}

// ---- History ----

function showHeat({ bands, moments, step_ms, hotspots }, times, storeColor) {
  const hottest = Math.max(100, ...bands.map((band) => Math.max(...band.cells)));
  const gradient = `linear-gradient(90deg, ${[0, 0.2, 0.4, 0.6, 0.8, 1].map(heatColor)})`;
  const scale = styled(make("span.scale"), { background: gradient });
  byId("heat-scale").replaceChildren("0", scale, `${compact(hottest)} writes/s`);
  if (bands.length === 0) return byId("heat").replaceChildren(make("p.dim", "No writes in this time."));

  const height = `${Math.max(44, Math.min(128, 256 / bands.length))}px`;
  const rows = bands.map((band) => {
    const part = !band.table ? "and those not named yet" : band.index ? `index ${band.index}` : "rows";
    const isHot = hotspots.some((hot) => band.table === `${hot.database}.${hot.table}` && band.index === hot.index);
    const names = [make("span.name", band.table || "Other tables"), make("span.name.dim", part)];
    const label = make(isHot ? "p.warn" : "p", ...names);
    label.title = `${band.table} ${part}`;
    return styled(make("div.band", label, make("canvas")), { height });
  });
  const ticks = [4, 3, 2, 1, 0].map((quarters) => clock(moments.at(-1).unix_ms - (quarters * MOMENTS * step_ms) / 4));
  byId("heat").replaceChildren(...rows, make("div.axis", ...ticks.map((tick) => make("span", tick))));
  bands.forEach((band, i) => drawBand(rows[i].lastChild, band, times, hottest, { storeColor, format: whole }));
}

function showChart(id, series, times, format, showsLatest = true) {
  const latest = (values) => (showsLatest && (values.at(-1) ?? null) !== null ? ` ${format(values.at(-1))}` : "");
  const items = series.slice(0, LEGEND_ITEMS_MAX).map(({ name, color, values }) => keyed(color, name + latest(values)));
  byId(id).parentElement.querySelector(".legend").replaceChildren(...items);
  drawLines(byId(id), series, times, format);
}

function showHistory(overview, storeColor) {
  const times = overview.moments.map((moment) => clock(moment.unix_ms));
  const line = (name, color, pick) => ({ name, color, values: overview.moments.map(pick) });
  showHeat(overview, times, storeColor);
  const statements = [
    line("reads", PALETTE[0], (moment) => moment.reads),
    line("writes", PALETTE[1], (moment) => moment.writes),
    line("others", PALETTE[7], (moment) => moment.others),
    line("errors", "#ff6b7a", (moment) => moment.errors),
  ];
  showChart("throughput", statements.filter(({ values }, i) => i < 2 || values.some(Boolean)), times, compact);
  const latencies = [
    line("median", PALETTE[0], (moment) => moment.median_us || null),
    line("p99", PALETTE[3], (moment) => moment.p99_us || null),
  ];
  showChart("latency", latencies, times, duration);
  const stores = overview.stores.map(({ store }, i) =>
    line(`store ${store.id}`, storeColor(store.id), (moment) => moment.store_writes[i]),
  );
  showChart("store-writes", stores, times, compact, false);
}

// ---- Nodes and moves ----

const byAddress = (a, b) => a.address.localeCompare(b.address);
const isMemberUp = (member) => member.is_leader || member.is_caught_up;

function storeState(status) {
  if (!status.is_up) return make("span.bad", status.is_lost ? "lost" : "down");
  if (status.role === "SERVING") return make("span.good", "up");
  return make("span.warn", status.is_drained ? "drained" : words(status.role));
}

function showStores(overview, storeColor) {
  const writes = overview.moments.at(-1)?.store_writes ?? overview.stores.map(() => 0);
  const bar = (value, color) =>
    make("span.bar", styled(make("span"), { width: `${(100 * value) / Math.max(1, ...writes)}%`, background: color }));
  const rows = overview.stores.map((status, i) => [
    keyed(storeColor(status.store.id), status.store.id),
    status.store.address,
    [status.store.host, status.store.zone].filter(Boolean).join(", "),
    storeState(status),
    whole(status.leader_count),
    whole(status.replica_count),
    bytes(status.held_bytes),
    bytes(status.available_bytes),
    make("span", bar(writes[i], storeColor(status.store.id)), whole(writes[i])),
  ]);
  const titles = ["Store", "Address", "Host", "State", "Leaders", "Replicas", "Data", "Free", "Writes/s"];
  byId("stores").replaceChildren(table(titles, rows, "No kvnode has joined yet."));
  const { healthy_regions, degraded_regions, unavailable_regions } = overview;
  byId("regions").textContent = counted(healthy_regions + degraded_regions + unavailable_regions, "region");
}

function showNodes({ members, sqlnodes, failure }) {
  const memberState = (member) => {
    if (failure) return make("span.dim", "unknown");
    if (!isMemberUp(member)) return make("span.bad", "down or behind");
    return make("span.good", member.is_leader ? "leader" : member.is_voter ? "follower" : "joining");
  };
  const sqlnodeState = (node) =>
    node.is_up ? make("span.good", `up, ${compact(node.statements_per_s)}/s`) : make("span.bad", "down");
  const rows = [
    ...members.map((member) => ["pd", member.address, memberState(member)]),
    ...sqlnodes.sort(byAddress).map((node) => ["sqlnode", node.address, sqlnodeState(node)]),
  ];
  byId("nodes").replaceChildren(table(["Node", "Address", "State"], rows, "None known."));
}

function showMoves({ moves, move_count }) {
  const rows = moves.map((move) => [
    move.region_id,
    words(move.purpose),
    move.from_store_ids.join(", "),
    move.to_store_ids.join(", "),
    move.step === "NONE" ? "waiting" : words(move.step) + (move.step_store_id ? `, store ${move.step_store_id}` : ""),
    duration(move.age_ms * 1000),
  ]);
  const titles = ["Region", "Purpose", "From stores, leader first", "To stores", "Step", "Age"];
  byId("moves").replaceChildren(table(titles, rows, "None."));
  byId("move-count").textContent = move_count > moves.length ? `${moves.length} of ${whole(move_count)}` : "";
}

// ---- Polling ----

let span = "minutes";
let shown = null;

function show(overview) {
  shown = overview;
  const positions = new Map(overview.stores.map(({ store }, i) => [store.id, i]));
  const storeColor = (id) => PALETTE[(positions.get(id) ?? PALETTE.length - 1) % PALETTE.length];
  showHotspots(overview);
  showHistory(overview, storeColor);
  showStores(overview, storeColor);
  showMoves(overview);
}

async function fetchOverview() {
  // A page that was opened as https://user:password@host may not fetch a relative address.
  const address = new URL(`overview.json?span=${span}`, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(ANSWER_MS_MAX) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function refresh() {
  const showSilence = (error) => showHealth("bad", "No answer", `This pd member: ${error.message}`);
  const overview = await fetchOverview().catch(showSilence);
  document.querySelector("main").classList.toggle("stale", !overview || overview.failure !== "");
  if (!overview) return;
  showNodes(overview);
  if (overview.failure) return showHealth("bad", "No pd leader", overview.failure);
  const troubles = findTroubles(overview);
  const level = troubles[0]?.level ?? "good";
  const word = { good: "Healthy", warn: "Degraded", bad: "Unavailable" }[level];
  showHealth(level, word, troubles.map((trouble) => trouble.text).join(" · "));
  show(overview);
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

const spanButtons = document.querySelectorAll("[data-span]");
for (const button of spanButtons) {
  button.onclick = () => {
    span = button.dataset.span;
    spanButtons.forEach((other) => other.setAttribute("aria-pressed", other === button));
    refresh();
  };
}
addEventListener("resize", () => shown && show(shown));
poll();
