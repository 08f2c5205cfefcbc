module strategy

go 1.24
