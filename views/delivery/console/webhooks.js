// Webhooks, with one's attempts and replay jobs.

import { call, get, route } from './api.js';
import { ago, badge, button, card, empty, filters, form, h, heading, input, link, loader, moment, notify, number, table } from './dom.js';

const ended = { COMPLETED: 'good', FAILED: 'bad' };

// local spells a time for a datetime-local field.
const local = time => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

const rules = webhook => Object.entries(webhook.rules).filter(([, values]) => values?.length).map(([name, values]) => h('p.long', h('span.muted', name), ' ', values.join(', ')));

function attempts(id) {
  return loader(async () => {
    const { attempts, delivered, retrying } = await get(route`webhooks/${id}/attempts`);
    return card('Latest attempts', `${number(delivered)} delivered, ${number(retrying)} retrying`, !attempts.length ? empty('Nothing has been sent yet.') : table(attempts, {
      When: a => ago(a.at),
      Activity: a => [h('code', a.activityId), ' ', a.jobId && badge('replay')],
      Answer: a => badge(a.error ?? a.status, a.error ? 'bad' : 'good'),
      '#Took': a => `${number(a.durationMs)} ms`,
    }));
  });
}

function jobs(id, signal) {
  let timer;
  const list = loader(async () => {
    const { replays } = await get(route`webhooks/${id}/replays`);
    clearTimeout(timer);
    if (replays.some(job => !ended[job.state])) timer = setTimeout(() => signal.aborted || list.reload(), 1000);
    return !replays.length ? empty('There has been no replay.') : table(replays, {
      Job: job => [h('code', job.jobId), h('p.muted', `${moment(job.from)} to ${moment(job.to)}`), job.error && h('p.long', job.error)],
      State: job => badge(job.state, ended[job.state] ?? 'accent'),
      '#Delivered': job => number(job.delivered),
    });
  });
  const start = async ({ from, to }) => {
    const { jobId } = await call('POST', route`webhooks/${id}/replay`, {}, { from: new Date(from), to: to ? new Date(to) : new Date() });
    notify(`Started ${jobId}.`);
    await list.reload();
  };
  const time = { type: 'datetime-local', step: 1 };
  return card('Replay jobs', '', form(start, input('From', 'from', local(Date.now() - 3_600_000), { ...time, required: true }),
    input('To, or else now', 'to', '', time), h('button.primary', 'Replay')), list);
}

export function webhooks({ ownerId, cursor, id }, signal) {
  const toggle = webhook => button(webhook.enabled ? 'Disable' : 'Enable', async () => {
    await call('PATCH', route`webhooks/${webhook.webhookId}`, {}, { enabled: !webhook.enabled });
    await list.reload();
  });
  const list = loader(async () => {
    const page = await get('webhooks', { ownerId, cursor });
    if (!page.webhooks.length) return card('Subscriptions', '', empty(['There are none here. ', h('code', 'POST /webhooks'), ' adds one.']));
    const chosen = id ?? page.webhooks[0].webhookId;
    return [
      card('Subscriptions', page.cursor && link('webhooks', { ownerId, cursor: page.cursor }, 'Next page'), table(page.webhooks, {
        Webhook: w => link('webhooks', { ownerId, cursor, id: w.webhookId }, h(w.webhookId === chosen ? 'code.chosen' : 'code', w.webhookId)),
        URL: w => h('code.long', w.url),
        Owner: w => w.ownerId,
        Rules: w => rules(w).length ? rules(w) : h('span.muted', 'the defaults'),
        State: w => w.enabled ? badge('enabled', 'good') : badge(w.disabledReason, 'bad'),
        '': w => h('div.actions', toggle(w)),
      })),
      h('div.columns', jobs(chosen, signal), attempts(chosen)),
    ];
  });
  return [heading('Webhooks', 'Who is subscribed, how their receivers answer, and windows of time sent again.', filters('webhooks', 'Filter', input('Owner', 'ownerId', ownerId))), list];
}
