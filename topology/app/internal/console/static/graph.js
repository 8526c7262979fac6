// Draws the topology, and keeps its figures up to date.

import { brief, fill, svg } from './dom.js';
import { box, layOut } from './layout.js';

// behind is the lag from which a group is marked. A little is always in flight.
const behind = 1000;
const hues = 4;

export const tone = group => group.state === 'held' ? 'bad' : group.state === 'restoring' || group.lag >= behind ? 'warn' : 'good';

// spark draws a history of rates, with the newest on the right.
export function spark(history, width, height) {
  if (history.length < 2) return [];
  const top = Math.max(...history, 1), step = width / (history.length - 1);
  const line = history.map((rate, i) => `${i * step} ${height * (1 - rate / top)}`).join('L');
  return [svg('path.area', { d: `M0 ${height}L${line}V${height}Z` }), svg('path.line', { d: `M${line}` })];
}

const hue = lane => `hue-${lane && 1 + (lane - 1) % hues}`;
const shorten = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;
const tip = (x, y, turn) => svg('path.tip', { d: 'M0 0l-6.5 -3.5v7z', transform: `translate(${x} ${y}) rotate(${turn})` });

const drawEdge = ({ to, forth, back, carries, path, start, end }) => svg(`g.edge.${hue(to.lane)}${forth ? '' : '.back'}`,
  svg('title', carries.join(', ')), svg('path.bed', { d: path }), svg('path.flow', { d: path }), back && tip(...start), forth && tip(...end));

// label squeezes a name that is too wide for its box in this machine's font.
function label(name) {
  const text = shorten(name, 20), room = box.width - 18, ruler = new OffscreenCanvas(1, 1).getContext('2d');
  ruler.font = `600 12.5px ${getComputedStyle(document.body).fontFamily}`;
  return svg('text.name', { x: 10, y: 18, textLength: ruler.measureText(text).width > room && room, lengthAdjust: 'spacingAndGlyphs' }, text);
}

function drawNode(node, choose) {
  const { width, height } = box, figures = svg('g');
  const element = svg(`g.node.${node.kind}.${hue(node.lane)}`, {
    transform: `translate(${node.x} ${node.y - height / 2})`, tabindex: 0, role: 'button', 'aria-label': node.name,
    onclick: () => choose(node), onkeydown: event => event.key === 'Enter' && choose(node),
  }, svg('title', `${node.kind} ${node.name}`), svg('rect.body', { width, height, rx: node.kind === 'sink' ? 16 : 7 }),
  label(node.name), figures);
  const update = group => {
    element.dataset.tone = group ? tone(group) : '';
    if (!group) return fill(figures);
    const errors = group.retried + group.dead, text = `${brief(errors)} err`, wide = 12 + 6 * text.length;
    return fill(figures,
      svg('g', { transform: `translate(10 ${height - 15})` }, spark(group.history, width - 20, 10)),
      svg('text.rate', { x: 10, y: 33 }, group.state !== 'running' ? group.state : group.rate === undefined ? '–' : `${brief(group.rate)}/s`),
      svg('text.lag', { x: width - 10, y: 33 }, `lag ${brief(group.lag)}`),
      errors > 0 && svg('g.errors', { transform: `translate(${width - 6 - wide} -8)` },
        svg('rect', { width: wide, height: 15, rx: 7.5 }), svg('text', { x: wide / 2, y: 11 }, text)));
  };
  return { node, element, update };
}

const drawInlet = ({ x, y, outside, lane }) => svg(`g.edge.inlet.${hue(lane)}`,
  svg('path.bed', { d: `M${x - 56} ${y}H${x}` }), tip(x, y, 0), svg('text', { x: x - 8, y: y - 8 }, shorten(outside.join(', '), 9)));

// drawGraph returns the drawing, a function that takes the groups' figures, and one that singles out a node.
export function drawGraph(groups, choose) {
  const plan = layOut(groups);
  // Where edges share a way, that of the nearest lane is on top.
  const edges = plan.edges.toSorted((a, b) => b.to.lane - a.to.lane).map(edge => ({ ...edge, element: drawEdge(edge) }));
  const nodes = plan.nodes.map(node => drawNode(node, choose));
  const element = svg('svg.graph', { viewBox: `0 0 ${plan.width} ${plan.height}`, style: { minWidth: `${plan.width * 0.7}px` } },
    plan.lanes.filter(lane => lane.name).map(({ name, lane, top, height }) => svg(`g.lane.${hue(lane)}`,
      svg('rect', { x: 8, y: top + 3, width: plan.width - 16, height: height - 6, rx: 10 }), svg('text', { x: 24, y: top + 25 }, name))),
    plan.nodes.filter(node => node.column === 0 && node.outside.length).map(drawInlet),
    edges.map(edge => edge.element), nodes.map(node => node.element));
  return {
    element,
    update(figures) {
      for (const { node, update } of nodes) update(figures.get(node.name));
      for (const { from, to, element } of edges) element.classList.toggle('busy', [from, to].every(node => figures.get(node.name)?.rate > 0));
    },
    single(chosen) {
      const own = edges.filter(edge => edge.from === chosen || edge.to === chosen);
      for (const edge of edges) edge.element.classList.toggle('dim', !!chosen && !own.includes(edge));
      for (const { node, element } of nodes) {
        element.classList.toggle('chosen', node === chosen);
        element.classList.toggle('dim', !!chosen && node !== chosen && !own.some(edge => edge.from === node || edge.to === node));
      }
    },
  };
}
