// Elements and the pieces that panels share. A string is always a text node, never markup.

import { query } from './api.js';

const present = children => children.flat(Infinity).filter(child => child || child === 0);

function build(create, spec, children) {
  const [tag, ...classes] = spec.split('.');
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name === 'style') Object.assign(element.style, value); // The page's policy refuses the attribute.
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

// h makes an element from 'tag.class.class', attributes if any, and children. svg does so in a drawing.
export const h = (spec, ...children) => build(tag => document.createElement(tag), spec, children);
export const svg = (spec, ...children) => build(tag => document.createElementNS('http://www.w3.org/2000/svg', tag), spec, children);

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export const address = (panel, params = {}) => `#/${panel}${query(params)}`;
export const link = (panel, params, ...children) => h('a', { href: address(panel, params) }, children);
export const badge = (text, tone = 'plain') => h(`span.badge.${tone}`, text);
export const empty = text => h('p.empty', text);
export const failure = error => h('p.failure', { role: 'alert' }, error.message);
export const heading = (title, about, ...tools) => h('div.heading', h('div', h('h1', title), h('p', about)), tools);
export const card = (title, aside, ...children) => h('section.card', h('header', h('h2', title), h('div.aside', aside)), children);
export const input = (label, name, value, attributes = {}) =>
  h('label', h('span', label), h('input', { name, value, autocomplete: 'off', spellcheck: 'false', ...attributes }));
export const select = (label, name, value, choices) =>
  h('label', h('span', label), h('select', { name }, choices.map(([id, text]) => h('option', { value: id, selected: id === value }, text))));

// table takes its columns as {title: row => cell}. A title that starts with # is of numbers.
export function table(rows, columns) {
  const cells = (tag, content) => Object.keys(columns).map(title => h(title.startsWith('#') ? `${tag}.number` : tag, content(title)));
  return h('div.scroll', h('table',
    h('thead', h('tr', cells('th', title => title.replace('#', '')))),
    h('tbody', rows.map(row => h('tr', cells('td', title => columns[title](row)))))));
}

export function form(submit, ...children) {
  const onsubmit = event => {
    event.preventDefault();
    busy(event.submitter, () => submit(Object.fromEntries(new FormData(event.target))));
  };
  return h('form', { onsubmit }, children);
}

// filters is a form whose fields become a panel's parameters. Sent unchanged, it loads the panel again.
export const filters = (panel, action, ...fields) => form(values => {
  if (location.hash === address(panel, values)) dispatchEvent(new Event('hashchange'));
  else location.hash = address(panel, values);
}, fields, h('button.primary', action));

// loader returns an element that shows what load returns, or its failure. Its reload() loads again.
export function loader(load) {
  const element = h('div.loader', empty('Loading…'));
  let latest = 0;
  element.reload = async () => {
    const turn = ++latest;
    const content = await load().catch(failure);
    if (turn === latest) fill(element, content);
  };
  element.reload();
  return element;
}

let noticeTimer;

export function notify(text, tone = 'good') {
  const notice = fill(document.getElementById('notice'), h(`p.${tone}`, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), 10_000);
}

async function busy(control, work) {
  control.disabled = true;
  try {
    await work();
  } catch (error) {
    notify(error.message, 'bad');
  }
  control.disabled = false;
}

// button does some work, once at a time, and shows its failure.
export const button = (text, work, kind = 'plain') =>
  h(`button.${kind}`, { type: 'button', onclick: ({ currentTarget }) => busy(currentTarget, () => work(currentTarget)) }, text);

const formatter = options => new Intl.NumberFormat('en', options).format;
export const number = formatter({ maximumFractionDigits: 2 });
export const brief = formatter({ notation: 'compact', maximumFractionDigits: 1 });
export const percent = formatter({ style: 'percent', maximumFractionDigits: 1 });
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const moment = time => new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'medium' });

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([size]) => seconds >= size) ?? [];
  const text = seconds > 30 * 86400 ? moment(time) : unit ? `${Math.floor(seconds / size)} ${unit} ago` : 'just now';
  return h('time', { datetime: time, title: time }, text);
}
