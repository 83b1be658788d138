"use strict";

const SERIES_COLOURS = 8; // in page.css
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

function svgElement(parent, name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// An axis has ticks, and gives each value's place from 0 to 1.
function logAxis(values, base, label = compact) {
  const power = (value) => Math.log(value) / Math.log(base);
  const low = Math.floor(power(Math.min(...values)) + 1e-9);
  const high = Math.max(power(Math.max(...values)), low + 1);
  const ticks = Array.from({ length: Math.floor(high + 1e-9) - low + 1 }, (_, i) => base ** (low + i));
  return { ticks, label, place: (value) => (power(value) - low) / (high - low) };
}

function linearAxis(values) {
  const most = Math.max(...values);
  const unit = 10 ** Math.floor(Math.log10(most / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => most / (unit * factor) <= 6);
  const ticks = Array.from({ length: Math.ceil(most / step) + 1 }, (_, i) => i * step);
  return { ticks, label: compact, place: (value) => value / ticks.at(-1) };
}

// Draws a line of [x, y] points for each series, and again whenever the holder's width changes.
function lineChart(holder, { series, xAxis, yAxis, xTitle, describe }) {
  const all = series.flat();
  if (!all.length) return;
  const across = xAxis(all.map(([x]) => x));
  const up = yAxis(all.map(([, y]) => y));
  const [height, left, right, top, bottom] = [220, 38, 16, 10, 38];
  holder.style.height = `${height}px`;

  function draw() {
    const width = holder.clientWidth;
    const toX = (value) => left + across.place(value) * (width - left - right);
    const toY = (value) => top + (1 - up.place(value)) * (height - top - bottom);
    holder.replaceChildren();
    const svg = svgElement(holder, "svg", { width: "100%", height, role: "img", "aria-label": xTitle });
    const label = (x, y, anchor, text) => svgElement(svg, "text", { x, y, "text-anchor": anchor }, text);
    for (const tick of up.ticks) {
      svgElement(svg, "line", { x1: left, x2: width - right, y1: toY(tick), y2: toY(tick) });
      label(left - 6, toY(tick) + 4, "end", up.label(tick));
    }
    const stride = Math.ceil((across.ticks.length * 52) / (width - left));
    for (const tick of across.ticks.filter((_, i) => i % stride === 0)) {
      svgElement(svg, "line", { x1: toX(tick), x2: toX(tick), y1: top, y2: height - bottom });
      label(toX(tick), height - bottom + 15, "middle", across.label(tick));
    }
    label((left + width - right) / 2, height - 4, "middle", xTitle);
    series.forEach((points, index) => {
      const group = svgElement(svg, "g", { class: `s${index % SERIES_COLOURS}` });
      svgElement(group, "polyline", { points: points.map(([x, y]) => `${toX(x)},${toY(y)}`).join(" ") });
      points.forEach(([x, y], i) => {
        const kind = i < points.length - 1 ? "passing" : "last";
        const dot = svgElement(group, "circle", { cx: toX(x), cy: toY(y), r: 5, class: kind });
        svgElement(dot, "title", {}, describe(index, x, y));
      });
    });
  }
  draw();
  addEventListener("resize", draw);
}
