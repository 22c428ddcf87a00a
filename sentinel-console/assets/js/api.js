// Calls the JSON API, and holds the session.

export const session = { user: null };

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, it]) => it != null));

async function call(method, path, body) {
  const headers = { "content-type": "application/json", "x-csrf-token": session.user?.csrf ?? "" };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(30_000) };
  const response = await fetch(`api${path}`, request).catch(() => {
    throw new Error("The console cannot be reached");
  });
  const answer = await response.json().catch(() => ({ error: `the console answered ${response.status}` }));
  if (response.ok) return answer;
  if (response.status === 401 && session.user) setUser(null);
  const message = answer.error.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
  throw Object.assign(new Error(message), { status: response.status });
}

export function setUser(user) {
  session.user = user;
  dispatchEvent(new Event("session"));
}

const under = (base) => ({
  get: (path, values) => call("GET", base + path + (values ? `?${query(values)}` : "")),
  post: (path, body) => call("POST", base + path, body),
  put: (path, body) => call("PUT", base + path, body),
  delete: (path) => call("DELETE", base + path),
});

export const api = under("");
export const apiOf = (app) => under(`/apps/${encodeURIComponent(app)}`);
