// Dead letters, with replay and drop.

import { call, get } from './api.js';
import { ago, badge, button, card, counted, empty, filters, h, heading, input, loader, notify, number, table } from './dom.js';

export function letters({ processor, cause }) {
  const settle = async (action, choice) => {
    const { settled, refused } = await call('POST', `admin/dlq/${action}`, choice);
    const done = action === 'drop' ? `Dropped ${number(settled)}.` : `Replayed ${number(settled)}. What fails again comes back under a new id.`;
    if (refused.length) notify(`${done} ${number(refused.length)} stayed: ${refused[0].refused}`, 'bad');
    else notify(done);
    await list.reload();
  };
  const actions = (choice, n, suffix = '') => h('div.actions',
    button(`Replay${suffix}`, () => settle('replay', choice)),
    button(`Drop${suffix}`, () => confirm(`Drop ${counted(n, 'dead letter')} for good?`) && settle('drop', choice), 'danger'));
  const list = loader(async () => {
    const { letters, total, last } = await get('admin/dlq', { processor, cause });
    if (!total) return card('Waiting', '', empty(processor || cause ? 'No dead letter matches.' : 'There are no dead letters.'));
    // through keeps "all" from taking letters that came after this list.
    const tools = [letters.length < total && `the first ${letters.length} are shown`, actions({ processor, cause, through: last }, total, ' all')];
    return card(counted(total, 'dead letter'), tools, table(letters, {
      '#Id': letter => letter.id,
      When: letter => ago(letter.time),
      Processor: letter => badge(letter.processor),
      Cause: letter => [h('p.long', letter.cause), h('details',
        h('summary', letter.topic || `timer ${letter.timer}`, letter.offset >= 0 && `, partition ${letter.partition}, offset ${letter.offset}`),
        h('code.long', letter.text))],
      '#Attempts': letter => letter.attempts,
      '': letter => actions({ id: letter.id }, 1),
    }));
  });
  return [
    heading('Dead letters', 'Records that a processor gave up on. Mend the cause, then replay them.',
      filters('letters', 'Filter', input('Processor', 'processor', processor), input('Cause contains', 'cause', cause))),
    list,
  ];
}
