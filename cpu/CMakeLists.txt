wherry_add_folder(cpu)
