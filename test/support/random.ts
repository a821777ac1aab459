/** A repeatable stream of numbers in [0, 1): the Lehmer generator. */
export function randomFrom(seed: number) {
  let state = (Math.abs(seed) % 2147483646) + 1;
  const next = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  // A small seed's first values are small too.
  for (let skip = 0; skip < 3; skip += 1) next();
  return next;
}

export const times = (count: number) => [...Array(count).keys()];
