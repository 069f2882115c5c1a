//! Tells English, which the word lists are written in, from any other language.

use super::key::{Key, key};
use super::roles::STOP;
use super::stem::stem;
use super::table::Table;
use super::vocabulary::Entry;
use super::words::{Word, lower};

/// A Bloom filter of common English words, which `scripts/grader/english.py` writes.
static ENGLISH: &[u8] = include_bytes!("../fitted/english.bin");
const PROBES: u64 = 4;
/// Endings of words that the filter may have only without them.
const ENDINGS: [&str; 7] = ["", "s", "d", "ed", "ing", "ly", "es"];
const PREFIXES: [&str; 5] = ["un", "re", "mis", "sub", "web"];
const SHORTEST_HALF: usize = 4;
const LONGEST_HALF: usize = 8;
/// Shorter words are in many languages.
const SHORTEST_WORD: usize = 3;
/// Fewer unknown words than this may be jargon.
const FEWEST_UNKNOWN: usize = 3;
/// A text is English if more than this share of its words are.
const LEAST_ENGLISH: f64 = 0.55;

const IS_BORROWED: u64 = 1;
const IS_JARGON: u64 = 2;

/// Corrections to the filter.
static TABLE: Table<512> = {
    let mut table = Table::new();
    // Small words of other languages that English text has too, in names and borrowed phrases.
    let borrowed = "der die das den dem des ein eine und ist von mit auf bei aus les une est pas
        que qui sur par pour dans los las del una con por para sin como dos uma che della het een
        van och som med dan yang";
    table.add(borrowed, false, IS_BORROWED, 0);
    let jargon = "async auth boolean cron deallocate debounce debug decrypt dedupe deduplicate
        deprecate deref dereference deserialize docstring encrypt enqueue dequeue enum getter
        goroutine idempotent immutable instantiate iterator lint middleware mixin normalize paginate
        parse parser refactor regex repo schema semaphore serialize serializer setter stderr stdin
        stdout struct subclass substring throttle timestamp token truthy tuple upsert util varchar";
    table.add(jargon, true, IS_JARGON, 0);
    table
};

fn is_in_filter(word: Key) -> bool {
    let (start, step) = (word >> 32, word & 0xffff_ffff | 1);
    (0..PROBES).all(|probe| {
        let bit = ((start + probe * step) % (8 * ENGLISH.len() as u64)) as usize;
        ENGLISH[bit / 8] >> (bit % 8) & 1 == 1
    })
}

fn is_common(word: &str) -> bool {
    let mut bases = ENDINGS
        .iter()
        .filter_map(|ending| word.strip_suffix(ending));
    bases.any(|base| base.len() >= SHORTEST_WORD && is_in_filter(key(base.as_bytes())))
}

/// Whether an ASCII word is like `unchecked` or `callback`.
fn is_compound(word: &str) -> bool {
    let mut cuts = SHORTEST_HALF..=word.len().saturating_sub(SHORTEST_HALF).min(LONGEST_HALF);
    let mut rests = PREFIXES
        .iter()
        .filter_map(|prefix| word.strip_prefix(prefix));
    rests.any(|rest| rest.len() >= SHORTEST_HALF && is_common(rest))
        || cuts.any(|cut| is_in_filter(key(&word.as_bytes()[..cut])) && is_common(&word[cut..]))
}

fn is_english(word: &Word, buffer: &mut String) -> bool {
    if word.is(STOP) {
        return true;
    }
    lower(word.text, buffer);
    let stem = key(stem(buffer.as_bytes()));
    let is_listed = TABLE.get(stem) & IS_JARGON != 0 || Entry::of(stem).is_listed();
    TABLE.get(word.key) & IS_BORROWED == 0
        && word.text.is_ascii()
        && (is_listed || is_common(buffer) || is_compound(buffer))
}

/// Whether the word is evidence of a language, as code, numbers and acronyms are not.
fn is_prose(word: &Word) -> bool {
    let mut rest = word.text.bytes().skip(1);
    let is_plain = word.text.len() >= SHORTEST_WORD && rest.all(|byte| byte.is_ascii_lowercase());
    !word.is_borrowed && (is_plain || !word.text.is_ascii())
}

/// Whether these words are of another language. An unknown word for which `is_name` holds is a
/// name in the code, and does not count.
pub fn is_foreign(words: &[Word], mut is_name: impl FnMut(&Word) -> bool) -> bool {
    let (mut english, mut unknown, mut buffer) = (0, 0, String::new());
    let mut has_other_script = false;
    for word in words.iter().filter(|word| is_prose(word)) {
        if is_english(word, &mut buffer) {
            english += 1;
        } else if !word.text.is_ascii() {
            unknown += 1;
            has_other_script = true;
        } else if !is_name(word) {
            unknown += 1;
        }
    }
    (unknown >= FEWEST_UNKNOWN || (has_other_script && english == 0))
        && english as f64 <= LEAST_ENGLISH * (english + unknown) as f64
}

#[cfg(test)]
mod tests {
    use crate::text::words::words;

    fn is_foreign(text: &str) -> bool {
        super::is_foreign(&words(text), |_| false)
    }

    #[test]
    fn other_languages_are_foreign() {
        for text in [
            "整除向下取整，`count` 丢弃最后一页",
            "最後のページが失われます",
            "마지막 페이지가 누락됩니다",
            "Последняя страница теряется в count_pages",
            "تضيع الصفحة الأخيرة",
            "अंतिम पृष्ठ खो जाता है",
            "หน้าสุดท้ายหายไป",
            "Letzte Seite fehlt",
            "Der Cache wird beim Logout nicht geleert, das Token bleibt also aktiv.",
            "La division arrondit vers le bas, donc la page finale est perdue.",
            "La division entera redondea hacia abajo y se pierde la pagina final.",
            "A divisão arredonda para baixo e a última página some.",
            "La divisione intera arrotonda per difetto e si perde una pagina.",
            "De deling rondt naar beneden af, dus de laatste pagina is weg.",
            "Dzielenie gubi ostatnią stronę.",
            "Tam sayı bölmesi son sayfayı kaybediyor.",
            "Halaman terakhir hilang karena pembagian dibulatkan.",
            "Trang cuối cùng bị mất do phép chia làm tròn xuống.",
        ] {
            assert!(is_foreign(text), "{text}");
        }
    }

    #[test]
    fn jargon_names_and_quoted_text_are_english() {
        for text in [
            "",
            "NPE",
            "Nil deref in goroutine",
            "Unescaped metacharacters allow XSS via innerHTML",
            "Non-idempotent upsert duplicates webhook payloads",
            "The label `最后一页丢失` is never translated",
            "Names such as Zoë, Müller and Ærø are cut short when they are saved",
        ] {
            assert!(!is_foreign(text), "{text}");
        }
    }
}
