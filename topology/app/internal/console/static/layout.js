// Lays out any topology from left to right.
//
// A group stands one column after the last that feeds it. Groups whose names begin with the same word form a family,
// which gets a lane of its own. An edge that skips columns holds a row in each, and shares those with the other edges
// that carry its stream into that lane, so nothing is drawn over a group.

export const box = { width: 122, height: 54 };
const gap = 26, channel = 9, row = 25, margin = 22, inlet = 76, lanePadding = 42;
// backPort is how far above their middles an edge that only feeds back meets its groups.
const backPort = 14;

const carried = (node, ...verbs) => node.links.filter(link => verbs.includes(link.verb)).map(link => `${link.kind} ${link.name}`);
const family = node => node.name.split('-')[0].replace(/s$/, '');

// connect returns an edge for each pair of groups of which one reads what the other writes or keeps.
function connect(nodes) {
  const feeds = (a, b) => carried(b, 'reads').filter(name => carried(a, 'writes', 'keeps').includes(name));
  return nodes.flatMap((to, i) => nodes.slice(0, i).flatMap(from => {
    const [forth, back] = [feeds(from, to), feeds(to, from)];
    return forth.length + back.length ? [{ from, to, forth: forth.length > 0, back: back.length > 0, carries: [...forth, ...back] }] : [];
  }));
}

// thread gives each edge its stops, and returns the nodes together with the rows that edges hold.
function thread(nodes, edges) {
  const held = new Map();
  for (const edge of edges) {
    const { from, to } = edge;
    edge.stops = [from];
    for (let column = from.column + 1; column < to.column; column++) {
      const key = [edge.carries[0], to.lane, edge.back, column].join(' ');
      if (!held.has(key)) held.set(key, { column, lane: to.lane, back: !edge.forth, reach: 0, near: new Set() });
      edge.stops.push(held.get(key));
    }
    edge.stops.push(to);
    edge.stops.slice(1).forEach((stop, i) => {
      stop.near.add(edge.stops[i]);
      edge.stops[i].near.add(stop);
    });
  }
  return [...nodes, ...held.values()];
}

// arrange gives a lane's items their rows. It places them column by column, then moves and swaps them for as long as
// that makes the edges straighter, shorter and less crossed.
function arrange(items) {
  const rows = Array.from({ length: 6 * items.length + 1 }, (_, i) => (i % 2 ? -1 : 1) * Math.ceil(i / 2));
  const columns = Map.groupBy(items, item => item.column);
  const placed = (item, others) => [...others].filter(other => other !== item && other.lane === item.lane && other.row !== undefined);
  const fits = (item, at = item.row) => placed(item, columns.get(item.column)).every(other => Math.abs(other.row - at) > other.reach + item.reach);
  const cost = item => {
    let total = 0;
    for (const near of placed(item, item.near)) {
      total += Math.abs(near.row - item.row) / 4 + (near.row !== item.row);
      for (const other of placed(item, columns.get(item.column))) {
        total += placed(other, other.near).filter(far => far.column === near.column && (far.row - near.row) * (other.row - item.row) < 0).length;
      }
    }
    return total + [...item.near].filter(near => near.lane > item.lane).length * -item.row / 8;
  };
  const settle = item => {
    let best = item.row === undefined ? { cost: Infinity } : { row: item.row, cost: cost(item) };
    for (item.row of rows.slice(0, 6 * columns.get(item.column).length + 25)) {
      if (fits(item) && cost(item) < best.cost) best = { row: item.row, cost: cost(item) };
    }
    item.row = best.row;
  };
  const swap = (a, b) => {
    const before = cost(a) + cost(b);
    [a.row, b.row] = [b.row, a.row];
    if (!fits(a) || !fits(b) || cost(a) + cost(b) >= before) [a.row, b.row] = [b.row, a.row];
  };
  items.sort((a, b) => a.column - b.column || b.reach - a.reach);
  for (let round = 0; round < 6; round++) {
    items.forEach(settle);
    for (const column of columns.values()) column.forEach(a => column.forEach(b => swap(a, b)));
  }
  // An edge that has to step aside does so once, at its start.
  for (const item of items.filter(item => !item.reach).reverse()) {
    const next = placed(item, item.near).find(near => !near.reach && near.column > item.column);
    if (next && fits(item, next.row)) item.row = next.row;
  }
}

// space gives each item its x. After a column come upright channels: one for the edges that feed back, if any pass, and
// one for each of its items whose edges turn.
function space(items) {
  let x = inlet;
  const columns = Map.groupBy(items.toSorted((a, b) => a.column - b.column || b.y - a.y), item => item.column);
  for (const column of columns.values()) {
    const turning = column.filter(item => [...item.near].some(near => near.column > item.column && near.y !== item.y && !near.back && !item.back));
    const returning = column.some(item => item.back || [...item.near].some(near => near.back && near.column > item.column));
    for (const item of column) Object.assign(item, { x, backChannel: x + box.width + 12, channel: x + box.width + 12 + channel * (returning + turning.indexOf(item)) });
    x += box.width + gap + channel * Math.max(0, turning.length + returning - 0.5);
  }
}

// trace returns an edge's path, and its two ends with the way that an arrow points there.
function trace({ from, to, forth, stops }) {
  if (from.column === to.column) {
    const down = Math.sign(to.y - from.y), x = from.x + box.width / 2;
    const [start, end] = [[x, from.y + down * box.height / 2, -90 * down], [x, to.y - down * box.height / 2, 90 * down]];
    return { start, end, path: `M${x} ${start[1]}V${end[1]}` };
  }
  const ys = stops.map(stop => stop.y - (!forth && stop.reach ? backPort : 0));
  const bends = stops.slice(0, -1).map((stop, i) => {
    const x = forth ? stop.channel : stop.backChannel, drop = ys[i + 1] - ys[i];
    const r = Math.min(7, Math.abs(drop) / 2), dy = Math.sign(drop) * r;
    return drop ? `H${x - r}q${r} 0 ${r} ${dy}V${ys[i + 1] - dy}q0 ${dy} ${r} ${dy}` : '';
  });
  return { start: [from.x + box.width, ys[0], 180], end: [to.x, ys.at(-1), 0], path: `M${from.x + box.width} ${ys[0]}${bends.join('')}H${to.x}` };
}

// layOut takes the API's nodes, each after those that feed it. A node's x is its left side, and its y its middle.
export function layOut(groups) {
  const named = [...Map.groupBy(groups, family)].filter(([, members]) => members.length > 1).map(([name]) => name);
  const written = groups.flatMap(group => carried(group, 'writes', 'keeps'));
  const nodes = groups.map(group => ({
    ...group, lane: named.indexOf(family(group)) + 1, column: 0, reach: 1, near: new Set(),
    outside: group.links.filter(link => link.verb === 'reads' && !written.includes(`${link.kind} ${link.name}`)).map(link => link.name),
  }));
  const edges = connect(nodes);
  // Two groups that feed each other may share a column.
  for (const { from, to, forth, back } of edges) to.column = Math.max(to.column, from.column + (forth && back ? 0 : 1));
  const items = thread(nodes, edges);
  let height = 0;
  const lanes = ['', ...named].flatMap((name, lane) => {
    const own = items.filter(item => item.lane === lane), top = height;
    if (!own.length) return [];
    arrange(own);
    const first = Math.min(...own.map(item => item.row + 1 - item.reach));
    for (const item of own) item.y = top + lanePadding + (item.row - first) * row;
    height = Math.max(...own.map(item => item.y + (item.reach - 1) * row)) + lanePadding;
    return [{ name, lane, top, height: height - top }];
  });
  space(items);
  for (const edge of edges) Object.assign(edge, trace(edge));
  return { nodes, edges, lanes, height, width: Math.max(...nodes.map(node => node.x)) + box.width + margin };
}
