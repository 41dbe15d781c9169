//! Clones of one bare repository, and what tests often ask of git.

use super::Workspace;

/// `first`, pushed to a new bare repository in its home, and a clone of that. Both can run `git`.
pub fn clones_of(mut first: Workspace) -> [Workspace; 2] {
    let (bare, path) = (first.home.join("bare.git").display().to_string(), std::env::var("PATH").unwrap());
    first.set_env("PATH", &path).sh("sync").fails("git remote add origin");
    first.commit_everything().git(&["init", "-q", "--bare", &bare]);
    first.git(&["remote", "add", "origin", &bare]);
    let commits = first.git(&["rev-list", "--count", "HEAD"]);
    first.sh("sync").succeeds().prints(&format!("pulled 0, pushed {commits}"));
    let mut second = Workspace::absent();
    std::fs::create_dir_all(&second.root).unwrap();
    second.set_env("PATH", &path).git(&["clone", "-q", &bare, "."]);
    [first, second]
}

pub fn clones() -> [Workspace; 2] {
    clones_of(Workspace::new())
}

impl Workspace {
    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// A git command line that may fail, as one that stops on a conflict does.
    pub fn try_git(&self, line: &str) -> String {
        self.git(&["-c", &format!("alias.try=!git {line} 2>&1 || true"), "try"])
    }

    /// Commits everything, and starts a rebase that stops on a conflict in `file`.
    pub fn stop_in_a_rebase(&self, file: &str) -> &Self {
        let start = self.write(file, self.head()).commit_everything().head();
        self.git(&["switch", "-qC", "side"]);
        self.write(file, "side").commit_everything().git(&["switch", "-q", "-"]);
        self.write(file, format!("after {start}")).commit_everything();
        assert!(self.try_git("rebase side").contains("CONFLICT"));
        self
    }
}
