//! Writes a plugin's entry in `openstation.yaml`, and checks the result.

use agent::Backend;
use agent::plugins::Package;
use anyhow::Result;
use config::{Config, ConfigEdit, ConfigError, MANIFEST, Name, PluginEntry};
use formats::yaml::Step::{End, Key};
use sandbox::Plugin;
use serde_json::{Value, json};

/// Only the values that differ are touched, so the operator's comments stay.
pub fn write(edit: &mut ConfigEdit<'_>, config: &Config, name: &Name, entry: &PluginEntry) -> Result<()> {
    let old = config.manifest.plugins.get(name).map(as_written);
    change(edit, &["plugins", name], old.as_ref(), Some(&as_written(entry)))
}

fn change(edit: &mut ConfigEdit<'_>, keys: &[&str], old: Option<&Value>, new: Option<&Value>) -> Result<()> {
    let path = Vec::from_iter(keys.iter().map(|key| Key(key)));
    let is_below_entry = keys.len() > 2;
    match (old, new) {
        _ if old == new => Ok(()),
        // The file may have an empty map or list here, which can only be added to.
        (None, Some(Value::Object(map))) if is_below_entry && !map.is_empty() => {
            change(edit, keys, Some(&json!({})), new)
        }
        (None, Some(Value::Array(list))) if is_below_entry && !list.is_empty() => {
            change(edit, keys, Some(&json!([])), new)
        }
        // New keys come first, so that the map is never empty on the way.
        (Some(Value::Object(old)), Some(Value::Object(new))) if !new.is_empty() => {
            let mut all_keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
            all_keys.try_for_each(|key| change(edit, &[keys, &[key]].concat(), old.get(key), new.get(key)))
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if let Some(added) = new.strip_prefix(&old[..]) => {
            added.iter().try_for_each(|item| edit.insert(MANIFEST, &[&path[..], &[End]].concat(), item))
        }
        _ => {
            // Inserting replaces a plain value, but would merge with a list or a map.
            if old.is_some_and(|old| new.is_none() || old.is_array() || old.is_object()) {
                edit.remove(MANIFEST, keys, None)?;
            }
            new.map_or(Ok(()), |new| edit.insert(MANIFEST, &path, new))
        }
    }
}

/// An empty `grant` is written, since for a built-in plugin it differs from none.
fn as_written(PluginEntry { path, settings, grant, safe, .. }: &PluginEntry) -> Value {
    let fields = [("path", json!(path)), ("settings", json!(settings)), ("grant", json!(grant)), ("safe", json!(safe))];
    let is_empty =
        |key, value: &Value| value.is_null() || (key != "grant" && (*value == json!({}) || *value == json!([])));
    fields.into_iter().filter(|(key, value)| !is_empty(*key, value)).collect()
}

/// Loads the edited configuration and the plugin, so that a mistake is found before the edit is kept.
pub fn load_edited(backend: &Backend, name: &Name, nothing_done: &str) -> Result<(Config, Plugin)> {
    let refuse = |error: ConfigError| error.with_heading(&format!("{nothing_done}, as it would mean this"));
    let config = Config::load(&backend.workspace).map_err(refuse)?;
    let package = Package::find(backend, &config, name).map_err(refuse)?;
    let plugin = package.prepare(&config.manifest.plugin(name), None, &config.env).map_err(refuse)?;
    Ok((config, plugin))
}
