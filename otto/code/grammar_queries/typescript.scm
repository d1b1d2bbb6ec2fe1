(type_identifier) @use

(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_body name: (property_identifier) @name @field)
(enum_assignment name: (property_identifier) @name) @field
(internal_module name: (_) @name) @module
(internal_module body: (statement_block) @open)
(module body: (statement_block) @open)
(ambient_declaration (statement_block) @open)
(function_signature name: (_) @name) @declaration
(method_signature name: (property_identifier) @name) @declaration
(abstract_method_signature name: (property_identifier) @name) @declaration
(public_field_definition name: [(property_identifier) (private_property_identifier)] @name) @field
(interface_body (property_signature name: (property_identifier) @name) @field)
(type_alias_declaration value: (object_type (property_signature name: (property_identifier) @name) @field))

(import_require_clause source: (string) @import)
