// Line charts and the heat map, on canvases. Both have room for a full history, and fill it from the right.

export const MOMENTS = 120;
const STORE_MARK_WIDTH = 10;
const HEAT_COLORS = [[10, 15, 26], [40, 52, 130], [134, 55, 160], [232, 86, 100], [255, 170, 60], [255, 248, 200]];

const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

function prepare(canvas) {
  const { width, height } = canvas.getBoundingClientRect();
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

// Shows `describe(x, y)` beside the pointer; x and y are in the canvas.
function explain(canvas, describe) {
  const tip = document.getElementById("tip");
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tip.hidden = tip.textContent === "";
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  };
}

// The next of a few round numbers, whose halves are round too.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// Each series has a name, a color and one value for each of `times`; null leaves a gap.
export function drawLines(canvas, series, times, format) {
  const { pen, width, height } = prepare(canvas);
  const left = 48;
  const top = roundUp(Math.max(2, ...series.map((line) => Math.max(...line.values))));
  const step = (width - left) / (MOMENTS - 1);
  const xOf = (moment) => width - (times.length - 1 - moment) * step;
  const yOf = (value) => height - 7 - (value / top) * (height - 14);

  pen.font = "11px system-ui, sans-serif";
  pen.textAlign = "right";
  for (const level of [0, top / 2, top]) {
    pen.fillStyle = themeColor("--line");
    pen.fillRect(left, Math.round(yOf(level)), width - left, 1);
    pen.fillStyle = themeColor("--dim");
    pen.fillText(format(level), left - 6, yOf(level) + 4);
  }
  pen.lineWidth = 1.75;
  pen.lineJoin = "round";
  for (const { values, color } of series) {
    pen.beginPath();
    values.forEach((value, moment) => {
      if (value !== null) pen[values[moment - 1] === null ? "moveTo" : "lineTo"](xOf(moment), yOf(value));
    });
    pen.strokeStyle = color;
    pen.stroke();
  }
  explain(canvas, (x) => {
    const moment = times.length - 1 - Math.round((width - x) / step);
    const lines = series.map(({ name, values }) => `${name}: ${format(values[moment] ?? 0)}`);
    return moment in times ? [times[moment], ...lines].join("\n") : null;
  });
}

// For a level from 0 to 1.
export function heatColor(level) {
  const position = level * (HEAT_COLORS.length - 1);
  const low = Math.min(Math.floor(position), HEAT_COLORS.length - 2);
  const mix = (channel, i) => Math.round(channel + (HEAT_COLORS[low + 1][i] - channel) * (position - low));
  return `rgb(${HEAT_COLORS[low].map(mix)})`;
}

// Keys rise upwards. The mark at the right of each strip has the color of the store that took its latest write.
export function drawBand(canvas, band, times, hottest, { storeColor, format }) {
  const { pen, width, height } = prepare(canvas);
  const strips = band.store_ids.length;
  const right = width - STORE_MARK_WIDTH;
  const xOf = (moment) => Math.round(right - ((times.length - moment) * right) / MOMENTS);
  const yOf = (strip) => Math.round(height - (strip * height) / strips);
  pen.fillStyle = heatColor(0);
  pen.fillRect(0, 0, width, height);
  band.store_ids.forEach((storeId, strip) => {
    const [y, stripHeight] = [yOf(strip + 1), yOf(strip) - yOf(strip + 1)];
    const cells = band.cells.slice(strip * times.length, (strip + 1) * times.length);
    cells.forEach((writes, moment) => {
      pen.fillStyle = heatColor(Math.sqrt(writes / hottest));
      if (writes > 0) pen.fillRect(xOf(moment), y, xOf(moment + 1) - xOf(moment), stripHeight);
    });
    pen.fillStyle = storeColor(storeId);
    if (cells.at(-1) > 0) pen.fillRect(right + 3, y, STORE_MARK_WIDTH - 3, stripHeight);
  });
  explain(canvas, (x, y) => {
    const moment = Math.min(times.length - Math.ceil(((right - x) * MOMENTS) / right), times.length - 1);
    const strip = Math.max(0, Math.min(Math.floor(((height - y) * strips) / height), strips - 1));
    if (!(moment in times)) return null;
    const writes = format(band.cells[strip * times.length + moment]);
    const place = `range ${strip + 1} of ${strips}`;
    return `${times[moment]}\n${writes} writes/s in ${place}\nlatest on store ${band.store_ids[strip]}`;
  });
}
