// Polls the status while the tab is in sight, sums it over instances, and derives rates from successive answers.

import { get } from './api.js';

const interval = 2000;
// kept is how many rates a group's history holds, and smoothed of how many its present rate is the mean.
const kept = 30, smoothed = 3;
const worstFirst = ['held', 'restoring', 'running', 'standby'];

const listeners = new Set();
let latest, watching;

export const sum = (list, read = value => value) => list.reduce((total, item) => total + read(item), 0);

// digest adds an answer, taken at a time in milliseconds, to the one before it.
export function digest(status, at, before) {
  const reports = status.instances.flatMap(i => i.groups.map(g => ({ ...g, counter: `${i.name} ${i.generation} ${g.group}` })));
  const counters = new Map(reports.map(r => [r.counter, r.handled]));
  // An instance that is new, or has restarted, counts from its next answer.
  const gain = r => Math.max(0, r.handled - (before.counters.get(r.counter) ?? r.handled));
  const groups = new Map();
  for (const [name, shares] of Map.groupBy(reports, r => r.group)) {
    const past = before?.groups.get(name)?.history;
    const history = past ? [...past, sum(shares, gain) * 1000 / (at - before.at)].slice(-kept) : [];
    const recent = history.slice(-smoothed);
    groups.set(name, {
      history,
      rate: recent.length ? sum(recent) / recent.length : undefined,
      state: worstFirst.find(state => shares.some(r => r.state === state)),
      cause: shares.find(r => r.cause)?.cause,
      lag: Math.max(...shares.map(r => r.lag)), // Each instance reports the whole group's.
      ...Object.fromEntries(['pending', 'handled', 'retried', 'dead'].map(field => [field, sum(shares, r => r[field])])),
    });
  }
  return { ...status, at, counters, groups };
}

async function poll(turn) {
  if (turn !== watching) return;
  if (document.hidden) {
    latest = undefined; // A rate over the whole absence would mislead.
  } else {
    const next = await get('admin/status').then(status => digest(status, performance.now(), latest))
      .catch(error => ({ error, instances: [], groups: new Map() }));
    if (turn !== watching) return;
    latest = next;
    for (const listener of listeners) listener(latest);
  }
  setTimeout(poll, interval, turn);
}

// watch starts or stops the polling.
export function watch(on) {
  if (!on) latest = watching = undefined;
  else if (!watching) poll(watching = Symbol());
}

// onStatus calls a listener with the latest status and each later one, until a signal ends.
export function onStatus(listener, signal) {
  if (signal.aborted) return;
  listeners.add(listener);
  signal.addEventListener('abort', () => listeners.delete(listener));
  if (latest) listener(latest);
}
