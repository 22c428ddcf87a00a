// Builds elements. Text only ever becomes a text node, so no name can turn into markup.

const present = (children) => children.flat(Infinity).filter((it) => it != null && it !== false);

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes.filter(Boolean));
  element.append(...present(rest));
  return element;
}

/** `h("a.muted", { href }, "text")`. The attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
  return parent;
}

/**
 * Like `fill`, but keeps the elements that are there, so a live update takes away no focus,
 * selection or half-made click. Listeners stay too: an element whose listener depends on its
 * data needs a `data-key`, and is replaced when that changes.
 */
export function patch(parent, ...children) {
  const wanted = [...h("div", children).childNodes];
  wanted.forEach((next, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName || old.dataset?.key !== next.dataset?.key) old.replaceWith(next);
    else if (old.nodeType === Node.TEXT_NODE) old.data === next.data || (old.data = next.data);
    else update(old, next);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, next) {
  for (const name of old.getAttributeNames()) next.hasAttribute(name) || old.removeAttribute(name);
  for (const { name, value } of next.attributes)
    old.getAttribute(name) === value || old.setAttribute(name, value);
  patch(old, [...next.childNodes]);
}
