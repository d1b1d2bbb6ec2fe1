[(identifier) (field_identifier) (type_identifier) (package_identifier)] @use
(block) @local

(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
(method_elem name: (_) @name) @declaration
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(field_declaration (field_identifier) @name) @field
(const_spec (identifier) @name) @variable
(var_spec (identifier) @name) @variable

(import_spec path: (_) @import)
