// The messages exchanged with the server. Their keys are defined in src/covey/web/tasks.
// Coordinates are normalized to [0, 1] on each axis. A list of points is flat: x0, y0, x1, y1, ...

type IntArray = Int8Array | Int32Array | Uint8Array;
type ParameterValue = number | string | boolean;
type ParameterValues = Record<string, ParameterValue>;

/** A method parameter as the method declares it. */
interface MethodParameter {
  name: string;
  kind: "flag" | "choice" | "int" | "float";
  help: string;
  default: ParameterValue | null;
  choices: string[];
  minimum: number | null;
  maximum: number | null;
  is_distance: boolean;
  is_whole: boolean;
  /** The values that a parameter sweep tries. */
  sweep: number[];
}

interface MethodInfo {
  name: string;
  summary: string;
  strengths: string;
  limits: string;
  citation: string;
  parameters: MethodParameter[];
}

interface Capabilities {
  methods: MethodInfo[];
  /** The description of each gallery dataset, by name. */
  gallery: Record<string, string>;
  /** RGB triples; the last is the color of noise. */
  palette: number[][];
  scales: string[];
  metrics: string[];
  /** Whether the server was started with a dataset. */
  has_given: boolean;
}

interface DataSource {
  kind: "given" | "upload" | "gallery" | "mixture";
  name?: string;
  key?: string;
  isSprayed?: boolean;
}

/** A data source and its preprocessing options. */
interface DatasetRequest {
  source: DataSource;
  columns?: string[] | null;
  scale?: string | null;
  metric?: string | null;
  sample_weight?: string | null;
  /** The column of ground-truth labels. */
  truth?: string | null;
}

interface ModelSettings {
  method: string;
  params: ParameterValues;
  cut: { n_clusters?: number; height?: number } | null;
}

type ClusterRequest = DatasetRequest & ModelSettings;
type LayoutRequest = ClusterRequest & { projection: string; axes: string[] | null };
type PlaybackRequest = DatasetRequest & Omit<ModelSettings, "cut"> & { view: LayoutRequest };
type ExportRequest = ClusterRequest & { projection: string; format?: string };
type CompareRequest = DatasetRequest & { true_count: boolean };

interface DatasetInfo {
  name: string;
  caption: string;
  unit: "row" | "node";
  columns: string[];
  group_columns: string[];
  weight_columns: string[];
  has_distances: boolean;
  /** The applicable methods, the default first. */
  methods: string[];
}

interface LayoutAxis {
  name: string;
  low: number;
  high: number;
  /** The width of the linear region of an asinh scale; null for a linear scale. */
  knee: number | null;
  /** Whether tick labels are hidden. */
  bare: boolean;
}

/** The 2D coordinates of each row. */
interface PointLayout {
  x: Float32Array;
  y: Float32Array;
  /** The aspect ratio (height / width), if it must be preserved. */
  shape?: number | null;
  /** The horizontal and the vertical axis. */
  sides?: LayoutAxis[];
  /** Graph edges, as flat pairs of row indices. */
  edges?: IntArray | null;
  note?: string;
}

interface DatasetLayout extends PointLayout {
  truth: (GroundTruth & { names: string[] }) | null;
  /** The columns that were clustered. */
  used: string[];
  /** Why each other column was excluded. */
  left_out: Record<string, string>;
  axis_choices: string[];
}

interface ColoredLabels {
  /** The cluster of each row; -1 is noise. */
  labels: IntArray;
  /** The palette index of each cluster, followed by that of noise. */
  colours: IntArray;
}

interface GroundTruth extends ColoredLabels {
  sizes: number[];
  centres: Float32Array;
  /** A 2x2 covariance matrix for each center. */
  spreads: Float32Array;
}

interface DatasetPreview {
  source: DataSource;
  caption: string;
  scene: PointLayout;
  truth: GroundTruth;
}

/** Every `stride`-th label of the displayed result, so that the next result can reuse its colors. */
interface ColorSample {
  stride: number;
  labels: number[];
  colours: number[];
}

interface ClusterResult extends ColoredLabels {
  method: string;
  sizes: number[];
  /** The position of each cluster's number badge. */
  numbers: Float32Array;
  params: ParameterValues;
  can_cut: boolean;
  seconds: number;
  /** The adjusted Rand index against the ground truth. */
  agreement: number | null;
  centres?: Float32Array | null;
  /** A 2x2 covariance matrix for each center. */
  spreads?: Float32Array | null;
  /** The cluster of each center. */
  owners?: IntArray | null;
  /** Mean-shift trajectories, with shape (steps, seeds, 2). */
  paths?: Float32Array | null;
  steps?: number;
}

interface ChartAxis {
  name: string;
  low: number;
  high: number;
  log: boolean;
  /** Whether tick labels are hidden. */
  bare: boolean;
  /** Whether the values are integers. */
  whole: boolean;
}

interface ChartMark {
  kind: "dots" | "line" | "area";
  x: number[];
  /** Null is infinity. */
  y: (number | null)[];
  /** The name of a CSS color variable; without it the mark has the color of `cluster`. */
  tone?: string | null;
  cluster: number;
  bold?: boolean;
}

/** For each draggable axis, the parameter that it `sets` and the value that it is `at`. */
type ChartHandle = Partial<Record<"x" | "y", { sets: string; at: number | null }>>;

interface ChartSpec {
  name: string;
  title: string;
  note: string;
  x: ChartAxis;
  y: ChartAxis;
  marks: ChartMark[];
  handle?: ChartHandle | null;
}

/** A feature that distinguishes a cluster. Pairs are [this cluster, the other clusters]. */
interface ProfileFeature {
  description: string;
  used: boolean;
  shares?: number[];
  histograms?: Float32Array[];
  /** The labels of the histogram's lower and upper bound. */
  ends?: string[];
}

/** One run of a comparison. A run that failed or was skipped has no labels. */
interface ComparisonRun extends Partial<ColoredLabels> {
  name: string;
  method: string;
  status: string;
  message: string | null;
  n_clusters?: number;
  seconds?: number;
  agreement?: number | null;
  /** The internal validity score, which needs no ground truth. */
  score?: number | null;
  /** The explicitly set parameters. */
  given?: ParameterValues;
}

interface PlaybackFrame extends ColoredLabels {
  number: number;
  stage: string;
  /** The fraction of the rows in each cluster. */
  shares: Float32Array;
  centres: Float32Array;
  /** A 2x2 covariance matrix for each center. */
  spreads: Float32Array | null;
  /** The current positions of mean-shift seeds. */
  climbers: Float32Array | null;
}

interface Playback {
  /** The indices of the rows that the frames cover. */
  rows: IntArray;
  /** The frames. */
  shots: PlaybackFrame[];
  /** The reference frame: the ground truth, or else the final result. */
  still?: PlaybackFrame;
  params?: ParameterValues;
}

interface TaskProgress {
  stage: string;
  done?: number;
  total?: number | null;
}

type FileResponse = { name: string; bytes: Uint8Array<ArrayBuffer> };
type RunsResponse = { run?: ComparisonRun; scores: Record<string, number | null> };

/** The request and the merged response messages of each task. */
interface Tasks {
  offer: { request: object; response: Capabilities };
  data: { request: DatasetRequest; response: DatasetInfo };
  previews: { request: { sources: DataSource[] }; response: DatasetPreview };
  scene: { request: LayoutRequest; response: DatasetLayout };
  result: {
    request: ClusterRequest & { view: LayoutRequest; earlier: ColorSample | null };
    response: { result: ClusterResult; charts: ChartSpec[] };
  };
  summary: { request: ClusterRequest; response: { descriptions: string[]; notes: string[] } };
  verdict: {
    request: ClusterRequest & { full?: boolean };
    /** `each` is the verdict of each cluster. */
    response: { verdict: string; reason: string; details: string[] | null; each?: string[] };
  };
  profile: {
    request: ClusterRequest & { cluster: number };
    response: { traits: ProfileFeature[]; confidence: number | null };
  };
  row: { request: { source: DataSource; row: number }; response: { cells: string[][]; n_more: number } };
  grid: { request: CompareRequest & { methods: string[] }; response: RunsResponse };
  sweep: { request: CompareRequest & { method: string; parameter: string }; response: RunsResponse };
  agreement: {
    request: CompareRequest & { methods: string[]; labels: number[]; colours: number[] };
    response: { run?: ComparisonRun & { agreement: number } };
  };
  /** `glimpse` is a preview frame of a run in progress. */
  watch: { request: PlaybackRequest; response: Playback & { glimpse?: PlaybackFrame } };
  code: { request: ExportRequest; response: { python: string; command: string | null } };
  table: { request: ExportRequest; response: FileResponse };
  picture: { request: ExportRequest; response: FileResponse };
  original: { request: ExportRequest; response: FileResponse };
  film: { request: PlaybackRequest; response: FileResponse };
}
