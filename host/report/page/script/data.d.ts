// What the Rust files of `../` embed in a page. A key that has no value is left out.

type Block = { title?: string; heading?: string; line?: string; quoted?: string; table?: string[][]; list?: string[] };
type Limitation = { lead: string; names: string[]; is_serious: boolean };
type PlotMark = { at: number; text: string };
type PlotLine = {
  name: string;
  meaning: string;
  is_lower_better: boolean;
  is_essential: boolean;
  text?: string;
  notes: string[];
  value?: [number, number];
  interval?: [number, number];
  worst?: PlotMark;
  floor?: PlotMark;
};

type RootCause = {
  id: string;
  severity: string | string[];
  surface?: string;
  lines?: [number, number];
  formulations: string[];
  alternatives: { surface?: string; lines?: [number, number]; formulations: string[] }[];
  optional: boolean;
  any_of?: string;
  checks: string[];
  notes?: { wording?: unknown };
};
type Description = {
  acceptance_criteria: string[];
  validation: { name?: string; command: string; status: string; result?: string }[];
  context: string;
  provenance: { origin?: string; source?: string; fix?: string; fix_diff?: string };
};
type Case = {
  id: string;
  stratum: string;
  ground_truth: string;
  /** A task has none. */
  expected?: string;
  is_open_ended: boolean;
  introduced?: string;
  dates: { change?: string; fix?: string };
  goal: string;
  diff: string;
  diff_paths: Record<string, string>;
  root_causes: RootCause[];
  non_findings: { id: string; formulations: string[]; description?: string }[];
  fail_to_pass?: string[];
  description?: Description;
};

type Finding = { title: string; detail: string; severity: string; file?: string; line?: number; quote?: string };
type FindingNote = { file?: string; line?: number; is_false_positive: boolean; fabrication?: string };
type FindingGrade = { disposition: string; about?: string; citation: string };
type CauseGrade = { grade: string; score: number; finding?: number; reason: string };
type Ruling = {
  root_cause: number;
  finding?: number;
  counts: boolean;
  ruling: string;
  by: string;
  kind: string;
  at: string;
  reason?: string;
};
type Turn = { kind: string; text: string };
type Check = { name: string; status: string; message?: string; unconfirmed?: boolean };
type Flag = { code: string; file: string; line: number; message: string };
type Solution = {
  solved: boolean;
  reason: string;
  seed_holds: boolean;
  flags?: Flag[];
  official?: { solved: boolean; reason: string };
  checks?: { total: number; results: Check[] };
};
type Answer = {
  findings: Finding[];
  finding_notes: FindingNote[];
  work?: { left_out: Record<string, string>; transcript: Turn[] };
  diff: string;
  diff_paths: Record<string, string>;
  grades: { root_causes: CauseGrade[]; findings: FindingGrade[]; solution?: Solution };
  first_pass: string[];
  rulings: Ruling[];
  verdicts_differ?: string;
};

type Outcome = "right" | "partial" | "referred" | "wrong" | "failed" | "unknown";
type Try = { ending: string; detail: string; seconds?: number; stdout?: string; stderr?: string; transcript?: Turn[] };
type Output = { start: string; left_out: number; end: string };
type Judgement = { dimension: string; criterion: string; score: number; reason: string; passage: string; grounded: boolean };
type Measurement = {
  source: string;
  numbers: { name: string; value: number; better: string }[];
  judgements?: Judgement[];
  error?: string;
};
type Attempt = {
  case: string;
  repeat: number;
  outcome: Outcome;
  remarks: { tag: string; text: string }[];
  verdict?: string;
  answer?: string;
  error?: string;
  repairs?: string;
  cost?: string;
  solved_official?: boolean;
  tries: Try[];
  measurements: Measurement[];
};
type Run = { name: string; attempts: Attempt[]; answers: Record<string, Answer>; outputs: Record<string, Output> };

type ReportStratum = { id: string; title: string; rates: PlotLine[]; counts: Block[] };
type ReportData = {
  opening: Block[];
  facts: [string, string][];
  limitations: Limitation[];
  strata: ReportStratum[];
  cases: Case[];
  run: Run;
};
type ComparedStratum = {
  id: string;
  title: string;
  result: string;
  reason: string;
  metric: string;
  places: PlotLine[];
  differences: PlotLine[];
  tables: Block[];
};
type ComparisonData = { opening: Block[]; limitations: Limitation[]; strata: ComparedStratum[]; cases: Case[]; runs: Run[] };
