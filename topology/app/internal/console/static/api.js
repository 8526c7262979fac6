// Calls to the API, with the service key. The key lasts as long as the tab.

const stored = 'freshet-key';

export const hasKey = () => sessionStorage.getItem(stored) !== null;
export const setKey = key => sessionStorage.setItem(stored, key);

// dropKey forgets the key, and has the page ask for another.
export function dropKey(reason = '') {
  sessionStorage.removeItem(stored);
  dispatchEvent(new CustomEvent('keyless', { detail: reason }));
}

// route fills a path with ids: route`webhooks/${id}`.
export const route = (parts, ...ids) => String.raw(parts, ...ids.map(encodeURIComponent));

// query leaves out the parameters that are empty.
export function query(params) {
  const text = String(new URLSearchParams(Object.entries(params).filter(([, value]) => (value ?? '') !== '')));
  return text && `?${text}`;
}

// call returns an answer's JSON, or throws its problem's detail.
export async function call(method, path, params = {}, body = undefined) {
  const key = sessionStorage.getItem(stored);
  // A header holds bytes, so a key outside ASCII goes as its UTF-8.
  const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` };
  const response = await fetch(`../${path}${query(params)}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error('The server is not answering.');
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({})); // A proxy may answer with anything.
  if ([401, 403].includes(response.status) && key === sessionStorage.getItem(stored)) dropKey('That is not the service key.');
  throw new Error(problem.detail ?? `The server answered ${response.status}.`);
}

export const get = (path, params) => call('GET', path, params);
export const getTopology = () => get('admin/topology', { format: 'json' });
