// Table look-up. A key joins ids with NUL, which is typed as \0.

import { get, getTopology, route } from './api.js';
import { card, counted, empty, filters, h, heading, input, loader, select, table } from './dom.js';

// most is how many rows the API gives.
const most = 50;

const unescaped = text => text.replace(/\\([0\\])/g, (_, c) => c === '0' ? '\0' : c);
const showKey = key => h('code', key.split('\0').map((id, i) => [i > 0 && h('span.joint', '\\0'), id.replaceAll('\\', '\\\\')]));

export const tables = ({ table: asked, prefix = '' }) => loader(async () => {
  const names = (await getTopology()).flatMap(group => group.links.filter(link => link.verb === 'keeps').map(link => link.name)).sort();
  if (!names.length) return card('Tables', '', empty('This job keeps no table.'));
  const name = asked ?? names[0];
  const count = h('span');
  return [
    heading('Tables', ['The first keys with a prefix, from every instance. Type ', h('code', '\\0'), ' between the ids of a key.'],
      filters('tables', 'Look up', select('Table', 'table', name, names.map(n => [n, n])), input('Key prefix', 'prefix', prefix))),
    card(name, count, loader(async () => {
      const { rows } = await get(route`admin/tables/${name}`, { prefix: unescaped(prefix) });
      count.append(rows.length < most ? counted(rows.length, 'row') : `the first ${most} rows`);
      return rows.length ? table(rows, { Key: row => showKey(row.key), Value: row => h('code.long', row.value) }) : empty('No key has this prefix.');
    })),
  ];
});
