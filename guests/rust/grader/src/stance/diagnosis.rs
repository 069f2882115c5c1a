//! Tells a short diagnosis, such as `It's a race`, from a short dismissal, such as `It's a myth`.

use std::ops::Range;

use super::cues::Cue;
use super::phrases::{APPROVAL, DISMISSAL, HEARSAY, INQUIRY, PROTECTION, SUCCESS};
use crate::text::roles::{FILLER, IS, NOT, STOP};
use crate::text::table::Table;
use crate::text::terms::term_key;
use crate::text::words::Word;

/// What a defect may be called.
const DEFECTS: &str = "race leak deadlock livelock starvation overflow underflow injection crash
    panic hang segfault corruption corrupt vulnerability vulnerable exploit bypass traversal
    escalation xss csrf ssrf rce sqli redos dos idor toctou npe typo bug buggy defect flaw
    regression broken breaks hole loss mismatch collision truncation aliasing dereference deref
    fencepost loop recursion bottleneck racy leaky unsafe insecure stale blocker hazard footgun
    off free";
/// The other words that such a name may have.
const QUALIFIERS: &str = "classic textbook plain clear obvious serious nasty subtle silent likely
    probably possible potential another like one after use double data condition memory resource
    security sql shell command path null nil pointer integer buffer stack infinite logic
    concurrency performance privilege timing cache read write error";

const IS_DEFECT: u64 = 1;
const IS_QUALIFIER: u64 = 2;

static TABLE: Table<256> = {
    let mut table = Table::new();
    table.add(DEFECTS, true, IS_DEFECT, 0);
    table.add(QUALIFIERS, true, IS_QUALIFIER, 0);
    table
};

/// Whether the words in `span` affirm a kind of defect, and say nothing else.
pub fn names_a_defect(words: &[Word], cues: &[Cue], span: &Range<usize>) -> bool {
    let (mut is_named, mut buffer) = (false, String::new());
    for word in &words[span.clone()] {
        let listed = term_key(word, &mut buffer).map_or(0, |key| TABLE.get(key));
        if word.is(NOT) || (listed == 0 && !word.is(STOP | FILLER | IS)) {
            return false;
        }
        is_named |= listed & IS_DEFECT != 0;
    }
    let reassures = |cue: &Cue| {
        [APPROVAL, DISMISSAL, HEARSAY, INQUIRY, PROTECTION, SUCCESS].contains(&cue.kind)
            && span.contains(&cue.span.start)
    };
    is_named && !cues.iter().any(reassures)
}
