// The feed explorer: one reader's three feeds, and why each entry is there.

import { get } from './api.js';
import { badge, button, card, empty, fill, filters, h, heading, input, loader, number } from './dom.js';
import { engagement, showPost } from './post.js';

const pageSize = 10;

async function explain(userId, objectId) {
  const { visible, inTimeline, reasons } = await get('admin/explain', { userId, objectId });
  const verdict = inTimeline ? 'It is in this reader’s timeline.' : visible ? 'The reader may see it, but it is not in their timeline.' : 'The reader may not see it.';
  return [h('p', h('b', verdict)), h('ul', reasons.map(reason => h('li', reason)))];
}

// ranking says what gave an entry its place in a ranked list.
function ranking({ hotScore, counts, score, reasons }) {
  if (counts) return `Its hot score is ${number(hotScore)}, from ${engagement(counts) || 'no engagement'} and a viewer count of ${number(counts.uv)}, after age and anti-cheat.`;
  return reasons && `It was found by ${reasons.join(', ')}, and scored ${number(score)}.`;
}

function showEntry(entry, userId) {
  const why = h('div.why'), score = entry.hotScore ?? entry.score;
  const toggle = async () => fill(why, !why.hasChildNodes() && [ranking(entry) && h('p', ranking(entry)), userId && await explain(userId, entry.objectId)]);
  return showPost(entry,
    h('div.foot', score !== undefined && badge(score.toFixed(2), 'accent'), h('span.muted', engagement(entry.totals)), button('Why is this here?', toggle, 'link')), why);
}

function feed(title, path, params) {
  const aside = h('span');
  const page = async cursor => {
    const answer = await get(path, { ...params, cursor, limit: pageSize });
    fill(aside, answer.variant && ['variant ', badge(answer.variant, 'accent')]);
    return [
      !cursor && !answer.entries.length && empty('This feed is empty.'),
      answer.entries.map(entry => showEntry(entry, params.userId)),
      answer.suggested?.length > 0 && [h('h3', 'Suggested, to fill a short timeline'), answer.suggested.map(entry => showEntry(entry, params.userId))],
      answer.cursor && button('More', async more => more.replaceWith(h('div', await page(answer.cursor))), 'more'),
    ];
  };
  const needsReader = !params.userId && path !== 'feed/rank';
  return card(title, aside, needsReader ? empty('Name a reader, or choose an author in the hot list.') : loader(page));
}

export const feeds = ({ userId, scope, objectId }) => [
  heading('Feeds', 'These are real reads: the reader counts as active, and recommendations count as exposures.',
    filters('feeds', 'Show', input('Reader', 'userId', userId), input('Hot list scope', 'scope', scope, { placeholder: 'all' }),
      input('Explain a post', 'objectId', objectId, { placeholder: 'optional' }))),
  objectId && card('Explanation', h('code', objectId), h('div.why', loader(() => explain(userId, objectId)))),
  h('div.columns', feed('Timeline', 'feed/timeline', { userId }), feed('Hot list', 'feed/rank', { userId, scope }), feed('Recommendations', 'feed/reco', { userId })),
];
