//! Recognises the templates that editors such as Obsidian fill in. The host adds no keys to one, since every note that
//! is made from it would get them.

use gate::{WsPath, fold};

use crate::Document;

const OPENINGS: [&str; 2] = ["{{", "<%"];
/// How the placeholders of Obsidian and of its Templater plugin start.
const EDITORS_OWN: [&str; 4] = ["{{title}}", "{{date", "{{time", "<% tp."];

/// Whether `text` has a placeholder, as in `{{title}}` or `<% tp.date.now() %>`.
pub fn has_placeholder(text: &str) -> bool {
    OPENINGS.iter().any(|opening| text.contains(opening))
}

pub fn is_in_templates_folder(path: &WsPath) -> bool {
    fold(path.parent().as_str()).contains("template")
}

/// In a notebook's `Templates` folder every file is one, and under a like name any placeholder makes one. Elsewhere,
/// a frontmatter value must start with an editor's own, since notes quote those of other tools.
pub fn is_template(path: &WsPath, text: &str) -> bool {
    let is_named_so = |folder: &str| fold(folder).trim_start_matches(|c: char| !c.is_alphabetic()) == "templates";
    if !has_placeholder(text) && !path.parent().parts().skip(2).any(is_named_so) {
        return false;
    }
    let Document { frontmatter, body, .. } = Document::split(text);
    // Some readers take `---yaml` for the start of frontmatter.
    let unusual = Some(body).filter(|body| body.trim_start().starts_with("---"));
    let yaml = frontmatter.map(|block| block.yaml).or(unusual).unwrap_or_default().to_lowercase();
    // The YAML needn't parse, so anything that some reader could take for an author or a verification rules it out.
    let may_make_claims = ["generated", "verified", "\\"].iter().any(|cue| yaml.contains(cue));
    let starts_with_placeholder = |line: &str| {
        let value = line.split_once(": ").map_or(line, |(_, value)| value).replace("{{ ", "{{");
        EDITORS_OWN.iter().any(|start| value.trim_start_matches([' ', '-', '"', '\'', '[']).starts_with(start))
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
            ("okf/v/99 Templates/Plain.md", "## Todo", true),
            ("okf/v/Email templates/Plain.md", "Dear all", false),
            ("okf/v/meta/Daily.md", "---\ntitle: {{title}} at {{time}}\n---\n", true),
            ("okf/v/meta/Daily.md", "---\ntags:\n  - \"<% tp.tag %>\"\n---\n", true),
            ("okf/v/helm.md", "---\nimage: \"{{ .Values }}\"\n---\n{{title}}", false),
            ("okf/v/Templates/Daily.md", "---yaml\nverified: yes\n---\n{{title}}", false),
            ("okf/v/Templates/Daily.md", "---\ntitle: {{title}}\nVerified: yes\n---\n", false),
            ("okf/v/Templates/Daily.md", "---\ntitle: {{title}}\n\"\\x76erified\": yes\n---\n", false),
        ] {
            assert_eq!(is_template(&WsPath::parse(path).unwrap(), text), expected, "{text}");
        }
    }
}
