//! Generated from `wit/`.

#![allow(missing_docs)]

pub mod tool {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "tool",
        pub_export_macro: true,
        export_macro_name: "__export_tool_world",
    });
}

pub mod executor {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "executor",
        pub_export_macro: true,
        export_macro_name: "__export_executor_world",
        with: {
            "openstation:plugin/pictures@1.2.0": super::tool::openstation::plugin::pictures,
            "openstation:plugin/types@1.2.0": super::tool::openstation::plugin::types,
            "openstation:plugin/settings@1.2.0": super::tool::openstation::plugin::settings,
            "openstation:plugin/state@1.2.0": super::tool::openstation::plugin::state,
            "openstation:plugin/progress@1.2.0": super::tool::openstation::plugin::progress,
        },
    });
}

pub mod connector {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "connector",
        pub_export_macro: true,
        export_macro_name: "__export_connector_world",
        with: {
            "openstation:plugin/types@1.2.0": super::tool::openstation::plugin::types,
            "openstation:plugin/settings@1.2.0": super::tool::openstation::plugin::settings,
            "openstation:plugin/state@1.2.0": super::tool::openstation::plugin::state,
            "openstation:plugin/progress@1.2.0": super::tool::openstation::plugin::progress,
        },
    });
}

pub mod file_carrier {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "file-carrier",
        pub_export_macro: true,
        export_macro_name: "__export_file_carrier_world",
        with: {
            "openstation:plugin/types@1.2.0": super::tool::openstation::plugin::types,
            "openstation:plugin/chat@1.2.0": super::connector::openstation::plugin::chat,
        },
    });
}

pub mod shell {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "shell",
        pub_export_macro: true,
        export_macro_name: "__export_shell_world",
    });
}

pub mod membership {
    wit_bindgen::generate!({
        path: "../../wit/membership",
        world: "membership",
        pub_export_macro: true,
        export_macro_name: "__export_membership_world",
    });
}

pub mod webhook {
    wit_bindgen::generate!({
        path: "../../wit/webhook",
        world: "webhook",
        pub_export_macro: true,
        export_macro_name: "__export_webhook_world",
    });
}

pub mod cost {
    wit_bindgen::generate!({ path: "../../wit/cost", world: "cost" });
}

pub(crate) use tool::openstation::plugin as imports;
