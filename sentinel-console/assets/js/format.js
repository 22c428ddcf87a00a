// Numbers and times, for reading at a glance.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");
const orDash = (spell) => (value) => (value == null || Number.isNaN(value) ? "–" : spell(value));

export const number = orDash((value) => short.format(value));
export const count = orDash((value) => whole.format(value));
export const percent = orDash((share) => `${number(Math.round(share * 1e4) / 100)}%`);
export const millis = orDash((ms) => (ms >= 1000 ? `${number(ms / 1000)} s` : `${number(ms)} ms`));
export const bytes = orDash((size) =>
  size >= 1e9 ? `${number(size / 1e9)} GB` : `${number(Math.round(size / 1e5) / 10)} MB`,
);
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function span(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

const [minutes, seconds, days] = [
  { timeStyle: "short" },
  { timeStyle: "medium" },
  { day: "numeric", month: "short" },
].map((style) => new Intl.DateTimeFormat("en-GB", style));

export const clock = (ms, withSeconds) => (withSeconds ? seconds : minutes).format(ms);
export const day = (ms) => days.format(ms);
export const moment = (ms) => `${day(ms)} ${clock(ms, true)}`;
