//! The jobs, as a model would do them: in stages, each of which needs a look at the page first.

/// Where Django and the static apps are served.
pub const DJANGO: &str = "127.0.0.1:8701";
pub const STATIC_PORT: &str = "8702";

/// One thing to do. An element is named by its role and name, as both servers' snapshots give them.
pub enum Action {
    Open(String),
    Wait(&'static str),
    Click(&'static str),
    Type(&'static str, String),
    /// Chooses an option in a list that the page draws itself.
    Choose(&'static str, &'static str),
    /// Replaces the text of a code editor.
    Code(&'static str, &'static str),
}

/// Some work in one app.
pub struct Job {
    pub name: &'static str,
    pub stages: Vec<Vec<Action>>,
    /// What the page says once the job is done.
    pub outcome: &'static str,
}

/// Django takes each `group` name only once.
pub fn jobs(group: &str) -> [Job; 3] {
    use Action::*;
    let app = |page: &str| Open(format!("http://127.0.0.1:{STATIC_PORT}/{page}"));
    let django = Job {
        name: "Sign in to Django's admin and add a group",
        stages: vec![
            vec![Open(format!("http://{DJANGO}/admin/auth/group/add/"))],
            vec![
                Type(r#"textbox "Username:""#, "admin".to_owned()),
                Type(r#"textbox "Password:""#, "trial-pass".to_owned()),
                Click(r#"button "Log in""#),
            ],
            vec![
                Type(r#"textbox "Name:""#, group.to_owned()),
                Click(r#"button "Save""#),
            ],
        ],
        outcome: "was added successfully",
    };
    let mui = Job {
        name: "Fill in and confirm an order in MUI",
        stages: vec![
            vec![app("order.html")],
            vec![
                Type(r#"textbox "Name""#, "Ada".to_owned()),
                Choose(r#"combobox "Size"#, "Medium"),
                Click(r#"checkbox "Gift""#),
                Click(r#"button "Order""#),
            ],
            vec![Click(r#"button "Confirm""#)],
        ],
        outcome: "Ordered Medium for Ada, gift true",
    };
    let monaco = Job {
        name: "Replace and save the code in Monaco",
        stages: vec![
            vec![app("editor.html"), Wait("Ready")],
            vec![
                Code(r#"textbox "Editor content""#, "if x:\n    y()\nz()"),
                Click(r#"button "Save""#),
            ],
        ],
        outcome: "Saved if%20x%3A%0A%20%20%20%20y()%0Az().",
    };
    [django, mui, monaco]
}
