// The review queue of anti-cheat.

import { call, get, route } from './api.js';
import { address, button, card, counted, empty, h, heading, loader, notify, number, table } from './dom.js';
import { showPost } from './post.js';

const states = { frozen: 'Waiting', approved: 'Approved', rejected: 'Rejected' };

export function reviews({ state = 'frozen' }) {
  const decide = (post, decision) => async () => {
    const answer = await call('POST', route`admin/reviews/${post.objectId}/${decision}`);
    notify(`${answer.objectId} is ${answer.state}.`);
    await list.reload();
  };
  const list = loader(async () => {
    const { reviews, total } = await get('admin/reviews', { state });
    if (!total) return card(states[state], '', empty('There are no posts here.'));
    return card(states[state], [counted(total, 'post'), reviews.length < total && `, the first ${reviews.length} shown`], table(reviews, {
      Post: ({ post }) => showPost(post),
      '#Likes': ({ counts }) => number(counts.like),
      '#Comments': ({ counts }) => number(counts.comment),
      '#Shares': ({ counts }) => number(counts.share),
      '#Suspect': ({ suspects }) => h('b', number(suspects)),
      '': ({ post }) => h('div.actions',
        state !== 'approved' && button('Approve', decide(post, 'approve')), state !== 'rejected' && button('Reject', decide(post, 'reject'), 'danger')),
    }));
  });
  return [
    heading('Reviews', 'Posts that anti-cheat has frozen. Approval counts their engagement in full; rejection takes them off the hot lists.',
      h('div.tabs', Object.entries(states).map(([id, text]) => h('a', { href: address('reviews', { state: id }), 'aria-current': id === state && 'page' }, text)))),
    list,
  ];
}
