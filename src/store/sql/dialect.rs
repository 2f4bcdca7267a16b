//! The few pieces of SQL that Postgres and SQLite spell differently. Everything else is written once for both.

/// The database that a statement is written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Sqlite,
}

/// Like `format!`, with the constants of the dialect's module below in scope:
/// `sql!(dialect, "SELECT mark FROM marks WHERE subject {IN_LIST_1}")`.
///
/// A constant that either dialect lacks is a compile error. Values always go in as arguments, never into the text.
macro_rules! sql {
    ($dialect:expr, $statement:literal) => {
        match $dialect {
            $crate::store::sql::Dialect::Postgres => {
                use $crate::store::sql::dialect::postgres::*;
                format!($statement)
            }
            $crate::store::sql::Dialect::Sqlite => {
                use $crate::store::sql::dialect::sqlite::*;
                format!($statement)
            }
        }
    };
}
pub(in crate::store) use sql;

/// A list argument is an array.
pub mod postgres {
    /// Tests whether the value before it is in the list `$1`. The following ones do the same for other arguments.
    pub const IN_LIST_1: &str = "= ANY($1)";
    pub const IN_LIST_2: &str = "= ANY($2)";
    pub const IN_LIST_3: &str = "= ANY($3)";
    pub const IN_LIST_5: &str = "= ANY($5)";
    pub const IN_LIST_6: &str = "= ANY($6)";
    /// The function that turns a list into rows, as in `SELECT value FROM {LIST_ROWS}($1) AS value`.
    pub const LIST_ROWS: &str = "unnest";
    /// The rows of `$1`, which is a JSON array of arrays. Their columns are `value->>0`, `value->>1` and so on.
    pub const JSON_ROWS_1: &str = "jsonb_array_elements($1::jsonb) AS value";
    /// Locks the selected rows until the transaction ends.
    pub const FOR_UPDATE: &str = "FOR UPDATE";
    /// Locks the selected rows, and leaves out any that another transaction has locked.
    pub const FOR_UPDATE_SKIP_LOCKED: &str = "FOR UPDATE SKIP LOCKED";
}

/// A list argument is a JSON array. There is only one writer at a time, so rows need no locks.
pub mod sqlite {
    pub const IN_LIST_1: &str = "IN (SELECT value FROM json_each($1))";
    pub const IN_LIST_2: &str = "IN (SELECT value FROM json_each($2))";
    pub const IN_LIST_3: &str = "IN (SELECT value FROM json_each($3))";
    pub const IN_LIST_5: &str = "IN (SELECT value FROM json_each($5))";
    pub const IN_LIST_6: &str = "IN (SELECT value FROM json_each($6))";
    pub const LIST_ROWS: &str = "json_each";
    pub const JSON_ROWS_1: &str = "json_each($1)";
    pub const FOR_UPDATE: &str = "";
    pub const FOR_UPDATE_SKIP_LOCKED: &str = "";
}
