module cairn.test/programs

go 1.18
