// The topology panel: totals, the live graph, one group's details, and the instances.

import { getTopology } from './api.js';
import { badge, brief, button, card, counted, empty, failure, fill, h, link, loader, number, svg, table } from './dom.js';
import { drawGraph, spark, tone } from './graph.js';
import { onStatus, sum } from './status.js';

const tile = (title, value, unit, extra) => h('section.card.tile', h('div', h('h2', title), h('p', h('b', value), unit)), extra);

function rateTile(title, groups) {
  const timed = groups.filter(group => group?.rate !== undefined);
  const history = (timed[0]?.history ?? []).map((_, i, all) => sum(timed, group => group.history.at(i - all.length) ?? 0));
  return tile(title, timed.length ? brief(sum(timed, group => group.rate)) : '–', 'records/s',
    svg('svg.hue-0', { viewBox: '0 -2 130 44', 'aria-hidden': true }, spark(history, 130, 40)));
}

function totals({ groups }, first) {
  const all = [...groups.values()];
  const total = field => all.length ? brief(sum(all, group => group[field])) : '–';
  return [
    rateTile(`First group: ${first}`, [groups.get(first)]), rateTile('All groups', all),
    tile('Lag', total('lag'), `offsets, ${total('pending')} pending`),
    tile('Errors in this run', total('dead'), [link('letters', {}, 'dead letters'), `, ${total('retried')} retries`]),
  ];
}

function figures(group) {
  if (!group) return empty('No instance reports on this group.');
  const facts = {
    State: badge(group.state, tone(group)), Lag: number(group.lag), Pending: number(group.pending),
    Handled: number(group.handled), Retries: number(group.retried), 'Dead letters': number(group.dead),
  };
  return [h('dl', Object.entries(facts).map(([name, value]) => h('div', h('dt', name), h('dd', value)))), group.cause && h('p.failure', group.cause)];
}

const links = node => h('dl.links', [...Map.groupBy(node.links, l => l.verb)].map(([verb, all]) => h('div', h('dt', verb),
  h('dd', all.map(({ kind, name }) => kind === 'table' ? link('tables', { table: name }, h('code', name)) : h('code', name))))));

const instanceTable = instances => table(instances, {
  Instance: i => h('code', i.name),
  Address: i => i.url,
  Roles: i => i.roles.join(', '),
  '#Generation': i => i.generation,
  State: i => i.ready ? badge('ready', 'good') : badge('restoring', 'warn'),
  Services: i => Object.entries(i.services).sort().map(([name, state]) => state === 'ok' ? badge(name, 'good.dot') : badge(`${name}: ${state}`, 'bad.dot')),
});

export const topology = (_, signal) => loader(async () => {
  const groups = await getTopology();
  const [tiles, trouble, inspector, numbers, instances, summary] = ['div.tiles', 'div', 'div.inspector', 'div', 'div', 'span'].map(spec => h(spec));
  let chosen, status;
  const showChosen = () => chosen && fill(numbers, figures(status?.groups.get(chosen.name)));
  const graph = drawGraph(groups, function choose(node) {
    chosen = node === chosen ? undefined : node;
    graph.single(chosen);
    showChosen();
    fill(inspector, chosen && card(chosen.name, button('Close', () => choose(), 'quiet'), numbers, links(chosen)));
    inspector.classList.toggle('left', chosen?.x > graph.element.viewBox.baseVal.width / 2);
  });
  onStatus(latest => {
    status = latest;
    graph.update(status.groups);
    showChosen();
    fill(tiles, totals(status, groups[0]?.name));
    fill(trouble, status.error && failure(status.error),
      [...status.groups].filter(([, group]) => group.cause).map(([name, group]) => h('p.failure', `${name} is ${group.state}: ${group.cause}`)));
    fill(instances, instanceTable(status.instances));
    fill(summary, counted(groups.length, 'group'), status.generation && ` · generation ${status.generation}`, status.building && ` · building ${status.building}`);
  }, signal);
  const legend = [h('span.key.processor', 'processor'), h('span.key.sink', 'sink'), h('span.key.back', 'feeds back'), summary];
  return [tiles, trouble, card('Topology', legend, h('div.stage', h('div.scroll', graph.element), inspector)), card('Instances', '', instances)];
});
