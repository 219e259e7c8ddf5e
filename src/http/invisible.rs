//! Characters that show nothing.

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

/// Unicode counts this as a symbol.
const BLANK_BRAILLE: char = '\u{2800}';

pub fn is_visible(character: char) -> bool {
    let is_ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character);
    !is_ignorable && !character.is_whitespace() && character != BLANK_BRAILLE
}
