/** Works a value out once for each version of an object. An informer's objects never change, so it cannot go stale. */
export function perVersion<Source extends object, Value>(derive: (object: Source) => Value): (object: Source) => Value {
  const derived = new WeakMap<Source, Value>();
  return (object) => {
    const known = derived.get(object);
    if (known !== undefined || derived.has(object)) return known as Value;
    const value = derive(object);
    derived.set(object, value);
    return value;
  };
}
