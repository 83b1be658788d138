
// Tokens and names are the user's text: they reach the page through textContent alone.
const byId = (id) => document.getElementById(id);
const { rareBelow, tokenizers } = JSON.parse(byId("data").textContent);
const whole = (number) => number.toLocaleString("en");
const TOKENS_PER_STEP = 56;

function element(name, ...children) {
  const node = document.createElement(name);
  node.append(...children);
  return node;
}

// [rank, uses] at ranks that lie evenly on a logarithmic axis.
function rankPoints({ uses }) {
  const sorted = Float64Array.from(uses.filter(Boolean)).sort().reverse();
  const ranks = [];
  for (let rank = 1; rank < sorted.length; rank = Math.ceil(rank * 1.1)) ranks.push(rank);
  return sorted.length ? [...ranks, sorted.length].map((rank) => [rank, sorted[rank - 1]]) : [];
}

function drawCharts() {
  lineChart(byId("size-curve"), {
    series: tokenizers.map(({ curve }) => curve),
    xAxis: (sizes) => logAxis(sizes, 2, whole),
    yAxis: linearAxis,
    xTitle: "Vocabulary size",
    describe: (i, size, rate) => `${tokenizers[i].name} at ${whole(size)}: ${rate.toFixed(2)} bytes per token`,
  });
  lineChart(byId("ranks"), {
    series: tokenizers.map(rankPoints),
    xAxis: (ranks) => logAxis(ranks, 10),
    yAxis: (uses) => logAxis(uses, 10),
    xTitle: "Rank of the token",
    describe: (i, rank, uses) => `${tokenizers[i].name}, rank ${whole(rank)}: ${whole(uses)} times`,
  });
}

function showExcerpt() {
  const chosen = byId("excerpt-choice").selectedIndex;
  [...byId("excerpts").children].forEach((excerpt, index) => (excerpt.hidden = index !== chosen));
}

function findTokens({ texts, uses, kinds }, query, kind, order) {
  const added = new Set(kinds.added);
  const ids = [...texts.keys()].filter((id) => texts[id]);
  const ordinary = (test) => ids.filter((id) => !added.has(id) && test(uses[id]));
  const ofKind = {
    all: () => ids,
    rare: () => ordinary((count) => count > 0 && count < rareBelow),
    unused: () => ordinary((count) => count === 0),
  }[kind] ?? (() => kinds[kind] ?? []);
  const compare = {
    uses: (a, b) => uses[b] - uses[a],
    length: (a, b) => texts[b].length - texts[a].length,
    id: (a, b) => a - b,
  }[order];
  const wanted = query.replaceAll("␣", " ").toLowerCase();
  return ofKind()
    .filter((id) => query === `#${id}` || texts[id].toLowerCase().includes(wanted))
    .sort(compare);
}

function showTokens(most) {
  const tokenizer = tokenizers[byId("tokenizer").selectedIndex];
  const kind = byId("kind").value;
  const ids = findTokens(tokenizer, byId("search").value, kind, byId("order").value);
  const cards = ids.slice(0, most).map((id) =>
    element(
      "li",
      element("bdi", tokenizer.texts[id].replaceAll(" ", "␣")),
      element("small", element("span", `#${id}`), element("span", `${whole(tokenizer.uses[id])}×`)),
    ),
  );
  byId("tokens").replaceChildren(...cards);
  byId("found").textContent =
    kind === "unreachable" && !tokenizer.kinds.unreachable
      ? "That cannot be told for this tokenizer."
      : `${whole(ids.length)} ${ids.length === 1 ? "token" : "tokens"}`;
  byId("more").hidden = ids.length <= most;
  byId("more").onclick = () => showTokens(most + 4 * TOKENS_PER_STEP);
}

byId("excerpt-choice").addEventListener("input", showExcerpt);
for (const id of ["search", "tokenizer", "kind", "order"]) {
  byId(id).addEventListener("input", () => showTokens(TOKENS_PER_STEP));
}
showExcerpt();
showTokens(TOKENS_PER_STEP);
drawCharts();
