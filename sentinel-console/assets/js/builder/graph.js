// One entry of a policy, seen as conditions that are wired to actions.
//
// A node is `{ kind, values }`, where `values` is the very object in the policy. The wires are
// read from the entry. Only nodes that are wired to nothing are kept here.

import { CACHED, CONDITIONS, MESSAGE, OTHER_FALLBACK, QUEUE, REJECT } from "./pieces.js";

export const targetOf = (entry) => entry.match ?? entry.regex ?? entry.group;

const rulesIn = (entry, section) => [entry[section] ?? []].flat();
const queues = (rule) => "max_wait" in rule || "queue" in rule || /pacing|leaky/.test(rule.algorithm ?? "");

function stopQueueing(rule) {
  if (queues(rule)) ["max_wait", "queue", "algorithm"].forEach((name) => delete rule[name]);
}

export class Graph {
  loose = [];

  constructor(entry) {
    this.entry = entry;
  }

  /** An entry has one way to refuse, which all of its conditions share. */
  #refusal() {
    const { fallback } = this.entry;
    if (fallback?.cached?.constructor === Object) return { kind: CACHED, values: fallback.cached };
    if (!fallback) return { kind: REJECT, values: {} };
    const isOther = Array.isArray(fallback) || fallback.backup || fallback.handler || fallback.response;
    return { kind: isOther ? OTHER_FALLBACK : MESSAGE, values: fallback };
  }

  /** Each condition has the `action` that it is wired to, if any. */
  nodes() {
    const refusal = this.#refusal();
    const wired = ["limits", "breaker"].flatMap((section) =>
      rulesIn(this.entry, section).map((values, at) => ({
        kind: CONDITIONS.find((it) => it.section === section && (!it.mark || it.mark in values)),
        values,
        place: `${section}[${at}]`,
        action: queues(values) ? { kind: QUEUE, values } : refusal,
      })),
    );
    const loose = (isCondition) => this.loose.filter((node) => "section" in node.kind === isCondition);
    return {
      conditions: [...wired, ...loose(true)],
      actions: [...new Set(wired.map((it) => it.action)), ...loose(false)],
    };
  }

  add(kind) {
    this.loose.push({ kind, values: { ...kind.fresh }, isLoose: true });
    return this.loose.at(-1);
  }

  /** Throws if the two cannot work together. */
  connect(condition, action) {
    const { entry } = this;
    const rule = condition.values;
    if (action.kind === QUEUE) {
      if (!("rate" in rule)) throw new Error("Only calls over a rate can queue.");
      if (!queues(rule)) ["algorithm", "burst", "buffer", "step"].forEach((name) => delete rule[name]);
      rule.max_wait = action.values.max_wait ?? QUEUE.fresh.max_wait;
    } else {
      stopQueueing(rule);
      if (action.isLoose) this.#refuseWith(action);
    }
    if (condition.isLoose) entry[condition.kind.section] = [...rulesIn(entry, condition.kind.section), rule];
    this.loose = this.loose.filter((node) => node !== condition && node !== action);
  }

  #refuseWith({ kind, values }) {
    const { entry } = this;
    // Cached copies go in front of the other answers, unless those are a list of fallbacks.
    const others = Array.isArray(entry.fallback) ? {} : entry.fallback;
    if (kind === REJECT) delete entry.fallback;
    else entry.fallback = kind === CACHED ? { ...others, cached: values } : { ...values };
  }

  /** The conditions that were wired to a removed action stay, loose. `node` is from `nodes`. */
  remove(node, { conditions }) {
    this.loose = this.loose.filter((it) => it !== node);
    for (const { kind, values } of conditions.filter(
      (it) => it.action && (it === node || it.action === node),
    )) {
      this.entry[kind.section] = rulesIn(this.entry, kind.section).filter((rule) => rule !== values);
      // An empty list would exempt the resource from a wider entry's rules.
      if (!this.entry[kind.section].length) delete this.entry[kind.section];
      if (values !== node.values || node.kind === QUEUE) this.loose.push({ kind, values, isLoose: true });
    }
    if (node.kind === QUEUE) stopQueueing(node.values);
    if (!node.isLoose && [CACHED, MESSAGE, OTHER_FALLBACK].includes(node.kind)) delete this.entry.fallback;
  }
}
