// What `mod.rs` embeds in the page.

type Block = {
  title?: string;
  heading?: string;
  line?: string;
  quoted?: string;
  table?: string[][];
  list?: string[];
};
type Rate = { numerator: number; denominator: number; value: number | null; low: number | null; high: number | null };
type RateRow = { name: string; rate: Rate; upper: Rate | null; worst: number | null; floor: number | null };
type Stratum = { id: string; title: string; rates: RateRow[]; counts: Block[]; cases: Block[] };
type Outcome = "right" | "partial" | "referred" | "wrong" | "failed" | "unknown";
type Attempt = {
  stratum: string;
  case: string;
  repeat: number;
  outcome: Outcome;
  status: string | null;
  kind?: string | null;
  expected: string | null;
  verdict: string | null;
  answer: string | null;
  trouble: string | null;
};
type Sheet = {
  goal: string;
  diff: string;
  root_causes: { id: string; surface: string | null; formulations: string[]; optional: boolean }[];
};
type Finding = { title: string; detail: string; severity: string; file: string | null; line: number | null };
type FindingGrade = { disposition: string; about: string | null; citation: string; flaw: string | null };
type CauseGrade = { grade: string; score: number; finding: number | null; reason: string };
type Work = { left_out: Record<string, string>; transcript: { kind: string; text: string }[] };
type Flag = { code: string; file: string; line: number; message: string };
type Solution = { solved: boolean; reason: string; flags?: Flag[] };
type Answer = {
  findings: Finding[];
  work: Work | null;
  diff: string;
  grades: { root_causes: CauseGrade[]; findings: FindingGrade[]; solution?: Solution };
};
type Data = {
  opening: Block[];
  strata: Stratum[];
  closing: Block[];
  attempts: Attempt[];
  sheets: Record<string, Sheet>;
  answers: Record<string, Answer>;
};
