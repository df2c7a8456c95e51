// Where the user is. It lives in the URL's fragment, so a reload or a shared link shows the same.

/** @param {"view" | "ns" | "profile" | "filter"} name */
export const recall = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

/**
 * @param {Parameters<typeof recall>[0]} name
 * @param {string} value
 */
export function remember(name, value) {
  const place = new URLSearchParams(location.hash.slice(1));
  if (value) place.set(name, value);
  else place.delete(name);
  const url = new URL(location.href);
  url.hash = place.toString();
  history.replaceState(null, "", url);
}
