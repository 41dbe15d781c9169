//! Recognises the templates that editors such as Obsidian fill in. The host adds no keys to one, since every note that
//! is made from it would get them.

use gate::{WsPath, fold};

use crate::Document;

const OPENINGS: [&str; 2] = ["{{", "<%"];

/// Whether `text` has a placeholder, as in `{{title}}` or `<% tp.date.now() %>`.
pub fn has_placeholder(text: &str) -> bool {
    OPENINGS.iter().any(|opening| text.contains(opening))
}

pub fn is_in_templates_folder(path: &WsPath) -> bool {
    fold(path.parent().as_str()).contains("template")
}

/// A template has a placeholder as a frontmatter value or, in a folder for templates, anywhere.
pub fn is_template(path: &WsPath, text: &str) -> bool {
    if !has_placeholder(text) {
        return false;
    }
    let yaml = Document::split(text).frontmatter.map_or("", |block| block.yaml);
    // The YAML needn't parse, so anything that some reader could take for an author or a verification rules it out.
    let may_make_claims = ["generated", "verified", "\\"].iter().any(|cue| yaml.to_lowercase().contains(cue));
    let starts_with_placeholder = |line: &str| {
        let value = line.split_once(": ").map_or(line, |(_, value)| value);
        OPENINGS.iter().any(|opening| value.trim_start_matches([' ', '-', '"', '\'', '[']).starts_with(opening))
    };
    !may_make_claims && (is_in_templates_folder(path) || yaml.lines().any(starts_with_placeholder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_about_placeholders_or_with_claims_is_no_template() {
        for (path, text, expected) in [
            ("okf/v/Templates/Daily.md", "# {{date}}", true),
            ("okf/v/meta/Daily.md", "---\ntitle: {{title}} at {{time}}\n---\n", true),
            ("okf/v/meta/Daily.md", "---\ntags:\n  - \"<% tp.tag %>\"\n---\n", true),
            ("okf/v/helm.md", "---\ntitle: Using {{ .Values }}\n---\n{{ .Values }}", false),
            ("okf/v/Templates/Daily.md", "---\ntitle: {{title}}\nVerified: yes\n---\n", false),
            ("okf/v/Templates/Daily.md", "---\ntitle: {{title}}\n\"\\x76erified\": yes\n---\n", false),
        ] {
            assert_eq!(is_template(&WsPath::parse(path).unwrap(), text), expected, "{text}");
        }
    }
}
