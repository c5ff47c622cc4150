const byId = (id) => document.getElementById(id);

/** An element with its text or children. Strings always become text, never markup. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
