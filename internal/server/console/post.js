// A post, as feeds and the review queue show it.

import { ago, counted, h, link } from './dom.js';

export const account = id => link('feeds', { userId: id }, h('bdi', id));

function avatar(id) {
  const letters = [...id];
  const hue = letters.reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 360, 0);
  return h('span.avatar', { 'aria-hidden': true, style: { background: `oklch(58% 0.1 ${hue})` } }, letters[0]);
}

export const engagement = counts => ['like', 'comment', 'share'].filter(verb => counts[verb]).map(verb => counted(counts[verb], verb)).join(' · ');

// showPost takes an entry, which may be a share, and what goes below its text.
export function showPost(entry, ...below) {
  const post = entry.object ?? entry;
  return h('article.post', avatar(post.actorId), h('div',
    entry.object && h('p.muted', account(entry.actorId), ' shared ', ago(entry.publishAt)),
    h('p.byline', account(post.actorId), ago(post.publishAt), (post.visibility ?? 'public') !== 'public' && h('span.badge.warn', post.visibility), h('code', post.objectId)),
    post.content && h('p.content', { dir: 'auto' }, post.content),
    post.tags?.length > 0 && h('p.tags', post.tags.map(tag => h('bdi', `#${tag}`))),
    below));
}
