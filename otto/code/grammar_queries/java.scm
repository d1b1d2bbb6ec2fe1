[(identifier) (type_identifier)] @use

(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(record_declaration parameters: (formal_parameters (formal_parameter name: (_) @name) @field))
(interface_declaration name: (_) @name) @interface
(annotation_type_declaration name: (_) @name) @interface
(annotation_type_element_declaration name: (_) @name) @method
(enum_declaration name: (_) @name) @enum
(enum_constant name: (_) @name) @field
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @constructor
(compact_constructor_declaration name: (_) @name) @constructor
(field_declaration declarator: (variable_declarator name: (_) @name) @field)
(constant_declaration declarator: (variable_declarator name: (_) @name) @field)

(import_declaration) @import
