// The conditions and actions, and the fields of a policy that each stands for.

const KEY = { name: "key", label: "For each", hint: "all callers", list: "keys", isList: true };
const WINDOW = { name: "window", label: "Within", hint: "10s" };
const OPEN_FOR = { name: "open_for", label: "Then for", hint: "5s" };
const share = (name, label) => ({ name, label, isShare: true });

/** A rule is of the first kind whose `mark` it has. Those with `fresh` are in the palette. */
export const CONDITIONS = [
  {
    title: "Rate over",
    section: "limits",
    mark: "rate",
    fresh: { rate: "1000/s" },
    fields: [{ name: "rate", label: "Rate" }, KEY],
  },
  {
    title: "In flight over",
    section: "limits",
    mark: "concurrency",
    fresh: { concurrency: 50 },
    fields: [{ name: "concurrency", label: "Calls" }, KEY],
  },
  {
    title: "Errors over",
    section: "breaker",
    mark: "error_ratio",
    fresh: { error_ratio: 0.5 },
    fields: [share("error_ratio", "Share"), WINDOW, OPEN_FOR],
  },
  {
    title: "Latency over",
    section: "breaker",
    mark: "percentile",
    fresh: { percentile: 95, slow_after: "1s" },
    fields: [{ name: "slow_after", label: "Time" }, { name: "percentile", label: "Percentile" }, OPEN_FOR],
  },
  {
    title: "Error count over",
    section: "breaker",
    mark: "error_count",
    fields: [{ name: "error_count", label: "Errors" }, WINDOW, OPEN_FOR],
  },
  {
    title: "Slow calls over",
    section: "breaker",
    mark: "slow_ratio",
    fields: [share("slow_ratio", "Share"), { name: "slow_after", label: "Slower than" }],
  },
  { title: "Other limit", section: "limits", fields: [] },
  { title: "Other breaker", section: "breaker", fields: [] },
];

export const REJECT = { title: "Reject", fresh: {}, fields: [], note: "Answers 429 at once." };
export const QUEUE = {
  title: "Queue",
  fresh: { max_wait: "500ms" },
  fields: [{ name: "max_wait", label: "For at most", hint: "500ms" }],
};
export const CACHED = {
  title: "Serve cached",
  fresh: { max_age: "24h" },
  fields: [{ name: "max_age", label: "No older than", hint: "1h" }],
};
export const MESSAGE = {
  title: "Send a message",
  fresh: { message: "Busy, please try again" },
  fields: [{ name: "message", label: "Text", isText: true }],
};
export const OTHER_FALLBACK = { title: "Fall back", fields: [], note: "As the text says." };
export const ACTIONS = [REJECT, QUEUE, CACHED, MESSAGE];

export function readField(values, { name, isShare }) {
  const value = values[name] ?? "";
  if (isShare && typeof value === "number") return `${Number((value * 100).toPrecision(12))}%`;
  return [value].flat().join(", ");
}

export function writeField(values, { name, isList, isText }, typed) {
  const text = typed.trim();
  if (text === "") delete values[name];
  else if (isList)
    values[name] = text
      .split(",")
      .map((it) => it.trim())
      .filter(Boolean);
  else values[name] = isText || !Number.isFinite(Number(text)) ? text : Number(text);
}
