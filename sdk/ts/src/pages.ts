type Page = { nextPageToken: string };

/**
 * Yields the items of any List call, fetching pages as they are needed.
 *
 *     all((pageToken) => belay.stacks.listStacks({ pageToken }), (page) => page.stacks)
 */
export async function* all<P extends Page, Item>(list: (pageToken: string) => Promise<P>, items: (page: P) => Item[]) {
  let pageToken = "";
  do {
    const page = await list(pageToken);
    yield* items(page);
    pageToken = page.nextPageToken;
  } while (pageToken !== "");
}

/** Like {@link all}, but reads the whole list into an array. */
export async function collect<P extends Page, Item>(list: (pageToken: string) => Promise<P>, items: (page: P) => Item[]) {
  const found: Item[] = [];
  for await (const item of all(list, items)) found.push(item);
  return found;
}
