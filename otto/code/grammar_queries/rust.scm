[(identifier) (field_identifier) (type_identifier) (shorthand_field_identifier)] @use

(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @declaration
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(enum_variant name: (_) @name) @field
(field_declaration name: (_) @name) @field
(trait_item name: (_) @name) @trait
(type_item name: (_) @name) @type
(associated_type name: (_) @name) @type
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @variable
(mod_item name: (_) @name) @module
(macro_definition name: (_) @name) @macro
(impl_item type: (_) @owner) @impl

(use_declaration argument: (_) @import)
(extern_crate_declaration name: (_) @import)
(mod_item name: (_) @import !body)
