// Types that several modules of the page share.

type Point = [number, number];
type Box = { left: number; top: number; width: number; height: number };
/** The normalized coordinates at the center of a plot, and its zoom factor. */
type Viewport = { x: number; y: number; zoom: number };
type TaskOptions = { signal: AbortSignal; onProgress: (progress: TaskProgress) => void };
type DisplayedResult = { request: ClusterRequest; result: ClusterResult };

type ElementChild = Node | string | false | null | undefined | ElementChild[];
type ElementAttributes = Record<string, string | number | boolean | null | undefined | (() => unknown)>;

interface LayoutSettings {
  projection: string;
  axes: string[] | null;
  /** The clustering for which the axes were selected. */
  basisModel: ModelSettings;
}

/** The state that belongs to one dataset. */
interface DatasetState {
  model: ModelSettings;
  layoutSettings: LayoutSettings;
  viewport: Viewport | null;
  previousColors: ColorSample | null;
  selectedCluster: number | null;
  colorMode: string;
  lassos: Point[][];
  watch: { method: string; params: ParameterValues; frameIndex?: number } | null;
}

interface RecentDataset {
  name: string;
  dataset: DatasetRequest;
  datasetState: DatasetState;
}

interface AppState extends DatasetState {
  tab: string;
  theme: "light" | "dark" | null;
  dataset: DatasetRequest | null;
  /** The user's own datasets that are no longer open, most recent first. */
  recentDatasets: RecentDataset[];
  mixture: Record<"n_clusters" | "n_points" | "n_dimensions" | "separation" | "random_state", number> & {
    uncorrelated: boolean;
  };
  compare: { mode: string; methods: string[]; datasets: string[]; useTrueCount: boolean };
}

/** Returns the request for a dataset, after uploading it if necessary. */
type DatasetResolver = (signal: AbortSignal) => DatasetRequest | Promise<DatasetRequest>;
type OpenDataset = (resolveDataset: DatasetResolver, stateChanges?: Partial<AppState>) => void;

/** A parameter, with the presentation options of its form field. */
interface FieldSpec extends Partial<MethodParameter> {
  name: string;
  label?: string;
  /** Fixed slider bounds. */
  range?: [number, number];
  rangeLabels?: string[];
  step?: number;
  isLogScale?: boolean;
  isRequired?: boolean;
}

interface FormField {
  element: HTMLElement;
  /** `userValue` is what the user set, and `fittedValue` is what the method ran with. */
  setValue(userValue?: ParameterValue, fittedValue?: ParameterValue): void;
}

/** Receives undefined when the user resets the parameter to its automatic value. */
type FieldListener = (value: ParameterValue | undefined) => void;

interface ScatterStyle {
  labels?: IntArray;
  /** The palette index of each cluster. */
  colors?: IntArray | number[];
  /** All other clusters are dimmed. */
  focusedCluster?: number | null;
  /** Whether unlabeled rows are dimmed. */
  isDimmed?: boolean;
  drawOverlay?: (plot: import("../plot/scatter.js").ScatterPlot) => void;
}

interface HTMLCanvasElement {
  /** The view that draws on this canvas, for theme changes and for the browser tests. */
  canvasView?: import("../plot/canvas_view.js").CanvasView;
}

/** One dataset of the comparison grid. */
interface GridRow {
  cacheKey: string;
  name: string;
  caption: string;
  dataset: DatasetRequest;
  /** Whether this is the open dataset rather than a gallery dataset. */
  isOpen: boolean;
  layout: PointLayout;
  truth: GroundTruth | null;
  runs: Map<string, ComparisonRun>;
  /** The comma-separated methods among which the internal validity scores were computed. */
  scoredMethods?: string;
}
