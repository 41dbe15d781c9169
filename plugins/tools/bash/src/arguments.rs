//! Rewrites the arguments of the commands that would otherwise behave differently here than in a terminal.

/// The actions of `find`, besides `-print` and `-print0`.
const OTHER_FIND_ACTIONS: [&str; 12] = [
    "-delete", "-exec", "-execdir", "-fls", "-fprint", "-fprint0", "-fprintf", "-ls", "-ok", "-okdir", "-printf",
    "-quit",
];

pub fn adjust(name: &str, arguments: Vec<String>) -> Vec<String> {
    if arguments.iter().any(|argument| argument == "--help" || argument == "--version") {
        return arguments;
    }
    match name {
        // The floor hides `.git`, and without it `rg` would disregard `.gitignore`.
        "rg" => [vec!["--no-require-git".into()], arguments].concat(),
        "find" => print_without_limit(without_empty_paths(arguments)),
        "du" | "rmdir" => without_empty_paths(arguments),
        _ => arguments,
    }
}

/// bashkit takes an empty path, such as an unset variable gives, for the current folder.
fn without_empty_paths(mut arguments: Vec<String>) -> Vec<String> {
    let is_expression = |word: &str| word.len() > 3 && word.starts_with('-');
    for word in arguments.iter_mut().take_while(|word| !is_expression(word)).filter(|word| word.is_empty()) {
        *word = "<empty path>".into();
    }
    arguments
}

/// bashkit's `find` stops after printing 1 MiB, but doesn't count what `-exec` prints. So where printing is the only
/// action, this has `printf` do it.
fn print_without_limit(arguments: Vec<String>) -> Vec<String> {
    let is_print = |word: &&String| *word == "-print" || *word == "-print0";
    let prints = arguments.iter().filter(is_print).count();
    if prints > 1 || arguments.iter().any(|word| OTHER_FIND_ACTIONS.contains(&word.as_str())) {
        return arguments;
    }
    let is_expression = |word: &String| word.starts_with(['-', '(', '!']) && !matches!(&**word, "-H" | "-L" | "-P");
    let (paths, expression) = arguments.split_at(arguments.iter().position(is_expression).unwrap_or(arguments.len()));
    let words = |text: &str| Vec::from_iter(text.split(' ').map(String::from));
    let printf = |end: &str| words(&format!("-exec printf %s{end} {{}} +"));
    match expression {
        [] => [paths, &printf(r"\n")].concat(),
        _ if prints == 0 => [paths, &words("("), expression, &words(")"), &printf(r"\n")].concat(),
        [tests @ .., last] if last == "-print" => [paths, tests, &printf(r"\n")].concat(),
        [tests @ .., last] if last == "-print0" => [paths, tests, &printf(r"\0")].concat(),
        _ => arguments,
    }
}
