// The variants of recommendations, side by side.

import { get } from './api.js';
import { badge, button, card, h, heading, loader, number, percent, table } from './dom.js';
import { sum } from './status.js';

function interval({ rate, confidenceInterval: [low, high] }, scale) {
  const at = value => `${100 * value / scale}%`;
  return h('div.interval', h('div', h('span', { style: { left: at(low), width: at(high - low) } }), h('i', { style: { left: at(rate) } })),
    h('span.muted', `${percent(low)} to ${percent(high)}`));
}

export function experiments() {
  const results = loader(async () => {
    const { variants } = await get('admin/experiments');
    const scale = 1.1 * Math.max(...variants.filter(v => v.exposures).map(v => v.confidenceInterval[1]));
    return card('Variants', variants.length === 1 && ['Start an experiment with ', h('code', '--reco-variants')], table(variants, {
      Variant: v => h('b', v.name),
      Weights: v => Object.entries(v.weights).sort().map(([name, weight]) => badge(`${name} ${weight}`)),
      '#Share': v => v.share ? percent(v.share / sum(variants, other => other.share)) : 'ended',
      '#Readers': v => number(v.readers),
      '#Exposures': v => number(v.exposures),
      '#Engagements': v => number(v.engagements),
      '#Rate': v => v.exposures ? h('b', percent(v.rate)) : '–',
      '95% interval': v => v.exposures > 0 && interval(v, scale),
    }));
  });
  return [heading('Experiments', 'How often readers like, share or comment on what each variant recommends.', button('Refresh', results.reload)), results];
}
