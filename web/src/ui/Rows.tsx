import { ScrollArea } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useState, type ReactNode } from "react";
import type { Tone } from "./Status";

/** A title, how to show an item under it, and optionally a width. */
export type Column<Item> = [title: string, cell: (item: Item) => ReactNode, width?: number | string];

interface Props<Item> {
  label: string;
  items: Item[];
  columns: Column<Item>[];
  /** What to say when there are no items. */
  empty: ReactNode;
  /** Makes a row stand out. */
  tone?: (item: Item) => Tone | undefined;
  /** Needed if a cell holds state, such as an open dialog, that must stay with its item. */
  identify?: (item: Item) => string;
}

/** A table that draws only the rows in view. */
export function Rows<Item>({ label, items, columns, empty, tone, identify }: Props<Item>) {
  const [viewport, setViewport] = useState<HTMLDivElement | null>(null);
  const list = useVirtualizer({ count: items.length, getScrollElement: () => viewport, estimateSize: () => 40, overscan: 20 });
  if (items.length === 0) return <div className="empty">{empty}</div>;
  const rows = list.getVirtualItems();
  return (
    <ScrollArea.Autosize
      className="frame"
      mah="70vh"
      type="auto"
      scrollbars="y"
      viewportRef={setViewport}
      viewportProps={{ tabIndex: 0 }}
    >
      <table className="rows" aria-label={label} aria-rowcount={items.length + 1}>
        <thead>
          <tr>
            {columns.map(([title, , width]) => (
              <th key={title} style={{ width }}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr aria-hidden style={{ height: rows[0]?.start }} />
          {rows.map(({ index }) => {
            const item = items[index] as Item;
            return (
              <tr
                key={identify?.(item) ?? index}
                ref={list.measureElement}
                data-index={index}
                data-tone={tone?.(item)}
                aria-rowindex={index + 2}
              >
                {columns.map(([title, cell]) => (
                  <td key={title}>{cell(item)}</td>
                ))}
              </tr>
            );
          })}
          <tr aria-hidden style={{ height: list.getTotalSize() - (rows.at(-1)?.end ?? 0) }} />
        </tbody>
      </table>
    </ScrollArea.Autosize>
  );
}
