/** A kind's plural by the regular rules of English. Only discovery knows the real one. */
export function pluralOf(kind: string): string {
  const singular = kind.toLowerCase();
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`;
  return singular + (/(s|x|z|ch|sh)$/.test(singular) ? "es" : "s");
}
