// The frame: the key, the theme, and which panel the address names.

import { added } from './added-panels.js';
import { dropKey, hasKey, setKey } from './api.js';
import { address, badge, fill, form, h, input } from './dom.js';
import { letters } from './letters.js';
import { onStatus, watch } from './status.js';
import { tables } from './tables.js';
import { topology } from './topology.js';

// A panel takes the address's parameters and a signal that ends with it, and returns its elements.
const panels = new Map([['topology', ['Topology', topology]], ['tables', ['Tables', tables]], ['letters', ['Dead letters', letters]], ...added]);

const [nav, main, health, theme, leave] = ['nav', 'main', '#health', '#theme', '#leave'].map(selector => document.querySelector(selector));
let shown = new AbortController();

function signIn(refusal) {
  const submit = ({ key }) => {
    setKey(key.trim());
    show();
  };
  return h('section.card.sign-in', h('h1', 'Sign in'),
    h('p', 'The service key is the server’s ', h('code', '--api-key'), ', or else the file ', h('code', 'api-key'), ' in its data folder. Only this tab keeps it.'),
    form(submit, input('Service key', 'key', '', { type: 'password', required: true }), h('button.primary', 'Open the console')),
    refusal && h('p.failure', { role: 'alert' }, refusal));
}

function showHealth({ error, instances, groups, building }) {
  const down = instances.flatMap(i => Object.keys(i.services).filter(name => i.services[name] !== 'ok'));
  const [, text, tone] = [
    [error, 'No status', 'bad'],
    [down.length, `Down: ${[...new Set(down)].join(', ')}`, 'bad'],
    [[...groups.values()].some(group => group.state === 'held'), 'A group is held', 'bad'],
    [instances.some(i => !i.ready), 'Restoring', 'warn'],
    [instances.some(i => i.behind?.length), 'A feature is catching up', 'warn'],
    [building, 'Rebuilding', 'warn'],
    [true, 'Ready', 'good'],
  ].find(([holds]) => holds);
  fill(health, badge(text, `${tone}.dot`));
}

function show(refusal) {
  if (location.hash.startsWith('#key=')) {
    setKey(new URLSearchParams(location.hash.slice(1)).get('key'));
    history.replaceState(null, '', address('topology'));
  }
  shown.abort();
  shown = new AbortController();
  leave.hidden = nav.hidden = health.hidden = !hasKey();
  watch(hasKey());
  if (!hasKey()) {
    fill(main, signIn(refusal)).querySelector('input').focus();
    return;
  }
  const [, named, search] = location.hash.match(/^#\/([^?]*)(.*)/) ?? [];
  const current = panels.has(named) ? named : 'topology';
  const [title, panel] = panels.get(current);
  document.title = `${title} · Freshet`;
  fill(nav, [...panels].map(([name, [text]]) => h('a', { href: address(name), 'aria-current': name === current && 'page' }, text)));
  fill(main, panel(Object.fromEntries(new URLSearchParams(search)), shown.signal));
  onStatus(showHealth, shown.signal);
}

const systemDark = matchMedia('(prefers-color-scheme: dark)');

function showTheme() {
  const name = localStorage.getItem('freshet-theme') ?? (systemDark.matches ? 'dark' : 'light');
  document.documentElement.style.colorScheme = name;
  theme.textContent = name === 'dark' ? 'Light' : 'Dark';
}

theme.addEventListener('click', () => {
  localStorage.setItem('freshet-theme', theme.textContent.toLowerCase());
  showTheme();
});
systemDark.addEventListener('change', showTheme);
nav.addEventListener('click', event => event.target.hash === location.hash && show());
leave.addEventListener('click', () => dropKey());
addEventListener('keyless', event => show(event.detail));
addEventListener('hashchange', () => show());
showTheme();
show();
