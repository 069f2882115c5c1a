//! The names of cases, strata and trees. Each has a type of its own, so that one cannot be passed for the other.

/// Defines a wrapper around a `String` that reads like a `str`, and is a plain string in files.
macro_rules! string_type {
    ($(#[$attribute:meta])* $name:ident) => {
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<std::path::Path> for $name {
            fn as_ref(&self) -> &std::path::Path {
                self.0.as_ref()
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, other: &str) -> bool {
                self.0 == other
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                String::schema_name()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    };
}
pub(super) use string_type;

/// Defines a [`string_type`] that any text converts into.
macro_rules! name_type {
    ($(#[$attribute:meta])* $name:ident) => {
        $crate::corpus::ids::string_type! {
            $(#[$attribute])*
            #[derive(Default)]
            #[serde(transparent)]
            $name
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }
    };
}
pub(super) use name_type;

name_type! {
    /// The name of a case's folder in `cases/`.
    CaseId
}

name_type! {
    /// The name of a group of cases that is reported together, as `corpus.toml` declares it.
    StratumId
}

string_type! {
    /// The id that git gives a tree, by which a case names one in its corpus's store.
    #[serde(try_from = "String")]
    TreeId
}

impl TreeId {
    pub fn object_id(&self) -> gix_hash::ObjectId {
        gix_hash::ObjectId::from_hex(self.as_bytes()).expect("it was checked")
    }
}

impl From<gix_hash::ObjectId> for TreeId {
    fn from(id: gix_hash::ObjectId) -> Self {
        Self(id.to_string())
    }
}

impl TryFrom<String> for TreeId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let id = gix_hash::ObjectId::from_hex(text.trim().as_bytes());
        id.map(Self::from)
            .map_err(|_| "not the id of a stored tree, which is 40 hex digits")
    }
}
