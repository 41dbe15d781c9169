//! Where each branch was last seen, so that the record can tell what a person's git commands have done since.

use anyhow::Result;

use super::State;

impl State {
    /// Whether there is a commit, a change or a comment that a person's git command could leave behind.
    pub fn has_anything_to_follow(&self) -> Result<bool> {
        let query =
            "SELECT 1 FROM branches UNION ALL SELECT 1 FROM threads UNION ALL SELECT 1 FROM changes WHERE is_at_risk";
        Ok(self.database().prepare_cached(query)?.exists([])?)
    }

    /// Each branch's name and commit.
    pub fn branch_tips(&self) -> Result<Vec<(String, String)>> {
        let database = self.database();
        let mut query = database.prepare_cached("SELECT name, tip FROM branches")?;
        Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// With no `tip`, the branch is gone.
    pub fn set_branch_tip(&self, name: &str, tip: Option<&str>) -> Result<()> {
        let database = self.database();
        match tip {
            Some(tip) => database.prepare_cached("REPLACE INTO branches VALUES (?, ?)")?.execute([name, tip]),
            None => database.execute("DELETE FROM branches WHERE name = ?", [name]),
        }?;
        Ok(())
    }
}
