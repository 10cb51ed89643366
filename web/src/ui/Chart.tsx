import { useElementSize } from "@mantine/hooks";

export interface Point {
  time: number;
  value: number;
}

interface Props {
  label: string;
  /** Oldest first. */
  points: Point[];
  window: { from: number; to: number };
  threshold?: number;
  /** Each value holds until the next. */
  steps?: boolean;
}

const [height, left, right, top, bottom] = [150, 48, 16, 16, 28];
const figure = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

/** One value over time. */
export function Chart({ label, points, window: { from, to }, threshold, steps }: Props) {
  const { ref, width } = useElementSize();
  const values = [0, threshold ?? 0, ...points.map(({ value }) => value)];
  const least = Math.min(...values);
  const most = Math.max(...values) === least ? least + 1 : Math.max(...values);
  const x = (time: number) => left + Math.max(0, (time - from) / (to - from)) * (width - left - right);
  const y = (value: number) => top + ((most - value) / (most - least)) * (height - top - bottom);
  const line = points
    .map(({ time, value }, index) =>
      index > 0 && steps ? `H${x(time)}V${y(value)}` : `${index > 0 ? "L" : "M"}${x(time)},${y(value)}`,
    )
    .join("");
  return (
    <figure className="frame chart" ref={ref} aria-label={`${label}. Latest value: ${points.at(-1)?.value ?? "none"}`}>
      <svg width="100%" height={height} aria-hidden>
        {[least, most].map((value) => (
          <g key={value}>
            <line x1={left} x2={x(to)} y1={y(value)} y2={y(value)} stroke="var(--line)" />
            <text x={left - 8} y={y(value) + 4} textAnchor="end">
              {figure.format(value)}
            </text>
          </g>
        ))}
        <text x={left} y={height - 8}>
          {new Date(from).toLocaleTimeString()}
        </text>
        <text x={x(to)} y={height - 8} textAnchor="end">
          {new Date(to).toLocaleTimeString()}
        </text>
        {threshold !== undefined && (
          <>
            <path data-tone="bad" d={`M${left},${y(threshold)}H${x(to)}`} strokeDasharray="5 5" />
            <text x={x(to)} y={y(threshold) + 16} textAnchor="end">
              threshold {threshold}
            </text>
          </>
        )}
        {line ? (
          <path data-tone="busy" d={line + (steps ? `H${x(to)}` : "h0")} strokeLinecap="round" />
        ) : (
          <text x="50%" y="50%" textAnchor="middle">
            No readings yet
          </text>
        )}
      </svg>
    </figure>
  );
}
